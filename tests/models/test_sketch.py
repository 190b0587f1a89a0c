import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from socioscope.models import sketch

members = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 30)))


def built(pairs):
    bins, hashes = np.array(pairs, np.int64).reshape(-1, 2).T
    return sketch.build(sketch.keys(bins, hashes))


@given(members, members)
def test_a_union_counts_each_member_once_in_any_order(some, others):
    expected = np.bincount([bin for bin, _ in {*some, *others}], minlength=5)
    for parts in ((some, others), (others, some, others)):
        assert (sketch.sizes(sketch.union([built(part) for part in parts]), 5) == expected).all()


def test_a_full_bin_is_bounded_and_estimated_while_its_neighbour_stays_exact():
    hashes = np.random.default_rng(1).integers(0, 2**48, 400_100)
    keys = sketch.keys((np.arange(len(hashes)) >= 400_000).astype(int), hashes)
    in_parts = sketch.union([sketch.build(part) for part in np.array_split(keys, 7)])
    assert np.array_equal(in_parts, sketch.build(keys))
    assert len(in_parts) == sketch.LIMIT + 100
    estimate, exact = sketch.sizes(in_parts, 2)
    assert abs(estimate / 400_000 - 1) < 0.025
    assert exact == 100
