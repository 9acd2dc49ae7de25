"""Ordinary use of scikit-learn, whose models grow as they are fitted."""

from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import cross_val_score

features, labels = make_classification(3000, 20, flip_y=0.2, random_state=0)
forest = RandomForestClassifier(80, random_state=0).fit(features, labels)
print(forest.score(features, labels), cross_val_score(HistGradientBoostingClassifier(max_iter=30), features, labels))
