"""Every Gymnasium space, generated."""

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
dtypes = st.sampled_from(
    [np.float16, np.float32, np.float64, np.uint8, np.int8, np.int32, np.uint32, np.int64, np.bool_]
)
boxes = st.builds(lambda shape, dtype: spaces.Box(0, 1 if dtype is np.bool_ else 100, shape, dtype), shapes, dtypes)
discretes = st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(-5, 5))
leaves = st.one_of(
    boxes,
    st.just(spaces.Box(np.float32([-np.inf, 0]), np.float32([1, np.inf]))),
    discretes,
    st.sampled_from([[3], [2, 5], [[2, 3], [4, 5]]]).map(lambda n: spaces.MultiDiscrete(n, start=np.negative(n))),
    st.sampled_from([3, [2, 2]]).map(spaces.MultiBinary),
    st.builds(spaces.Text, st.integers(1, 5), min_length=st.integers(0, 1), charset=st.just("a=é\0/ ,'\"\n")),
    st.builds(spaces.Graph, st.just(spaces.Box(0, 1, (2,))), st.none() | discretes),
)
any_space = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.dictionaries(st.sampled_from(["a", "b/c", "", ".", "é", "%"]), inner, min_size=1, max_size=3).map(
            spaces.Dict
        ),
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
        st.lists(inner, min_size=1, max_size=3).map(spaces.OneOf),
        inner.map(spaces.Sequence),
        boxes.map(lambda box: spaces.Sequence(box, stack=True)),
    ),
    max_leaves=5,
)
