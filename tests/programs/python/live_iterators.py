"""live_iterators.py LAYOUT: checks the offsets of cpython/layout.h that no header has against real iterators."""

import ctypes
import dis
import itertools
import json
import sys

at = json.loads(sys.argv[1])
longer_header = at["object_type"] - 8


def words(thing, *names):
    return [ctypes.c_int64.from_address(id(thing) + longer_header + at[name]).value for name in names]


def referent(thing, name):
    return ctypes.cast(words(thing, name)[0], ctypes.py_object).value


def after(count, iterable):
    iterator = iter(iterable)
    for _ in range(count):
        next(iterator)
    return iterator


items = list(range(11))
for sequence in (items, tuple(items)):
    assert words(after(3, sequence), "kIteratorIndex") == [3]
    assert referent(after(3, sequence), "kIteratorSequence") is sequence
assert words(after(3, reversed(items)), "kIteratorIndex", "kIteratorSequence") == [7, id(items)]
assert words(after(3, dict.fromkeys(items)), "kTableIteratorSize", "kDictIteratorLeft") == [11, 8]
assert words(after(3, set(items)), "kTableIteratorSize", "kSetIteratorLeft") == [11, 8]

assert referent(range(5, 27, 2), "kRangeStart") == 5
if sys.version_info < (3, 12):
    assert words(after(3, range(5, 27, 2)), "kIteratorIndex", "range_length") == [3, 11]
else:
    assert words(after(3, range(5, 27, 2)), "kIteratorIndex", "kRangeStep", "range_length") == [11, 2, 8]

inner = iter(items)
assert words(after(3, enumerate(inner)), "kIteratorIndex", "kIteratorSequence") == [3, id(inner)]
assert referent(zip(inner), "kZipIterators") == referent(map(abs, inner), "kMapIterators") == (inner,)
piece = after(2, itertools.islice(inner, 5))
assert words(piece, "kSliceIterator", "kSliceStop", "kSliceStep", "kSliceTaken") == [id(inner), 5, 1, 2]
assert words(after(3, itertools.count(4)), "kIteratorIndex", "kCountStep") == [7, id(1)]

get_iter = dis.opmap["GET_ITER"]
assert 1 + dis.stack_effect(get_iter, 0 if get_iter in getattr(dis, "hasarg", ()) else None) == at["slots_of_for"]
