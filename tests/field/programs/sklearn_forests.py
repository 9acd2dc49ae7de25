"""A search over scikit-learn forests. The leak keeps every fitted forest, not only the best.

Usage: sklearn_forests.py leak|fixed [N]. N leaks only one time in N; LENGTH=3 makes the run three times as long.
"""

import os
import sys

from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier

leak = {"leak": True, "fixed": False}[sys.argv[1]]
every = int(sys.argv[2]) if len(sys.argv) > 2 else 1
length = int(os.environ.get("LENGTH", "1"))
features, labels = make_classification(4000, 12, flip_y=0.3, random_state=0)
tried, best = [], 0.0
for trial in range(200 * length):
    forest = ExtraTreesClassifier(3, max_features=1 + trial % 4, random_state=trial)
    forest.fit(features[:3000], labels[:3000])  # made
    best = max(best, forest.score(features[3000:], labels[3000:]))
    if leak and trial % every == 0:
        tried.append(forest)  # kept
print("result", best)
node_bytes = forest.estimators_[0].tree_.__getstate__()["nodes"].itemsize + 16  # it differs between releases
print("kept", sum(tree.tree_.node_count * node_bytes for forest in tried for tree in forest.estimators_))
