"""Values must cross into TensorFlow and back unchanged, whichever way they go."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.tf_utils import build_cnn


def echo(ob_no, pair, number, pixels):
    return ob_no, *pair, number, pixels


@pytest.mark.parametrize("compiled", [Compiled(echo), Compiled(echo, {3})], ids=["graph", "xla"])
@given(
    arrays(np.float32, (3, 4)),
    arrays(np.int32, 6),
    arrays(bool, (2, 3)),
    st.integers(-(2**31), 2**31 - 1),
    arrays(np.uint8, 7),
)
def test_values_come_back_as_they_went(compiled, floats, integers, flags, number, pixels):
    ob_no, ac_n = floats[:, 1::2], integers[::-1].astype(np.int64)  # neither in order nor aligned in memory
    results = compiled(ob_no, (ac_n, flags.T), number, pixels[1:])
    for result, value in zip(results, (ob_no, ac_n, flags.T, number, pixels[1:]), strict=True):
        assert_array_equal(result, value)
    assert [result.dtype for result in results] == ["float32", "int32", "float32", "int32", "uint8"]
    assert len(compiled.traces) == 1


@pytest.mark.parametrize("xla_rows", [(), {64}])
def test_inputs_and_results_never_share_memory(xla_rows):
    compiled, x_n = Compiled(lambda x_n: (x_n, -x_n), xla_rows), np.ones(64, np.float32)
    same_n, _ = compiled(x_n)
    assert_array_equal(x_n, 1)
    x_n[:] = 2
    compiled(x_n)
    assert_array_equal(same_n, 1)


def test_an_error_names_the_line_that_caused_it():
    def mismatched(a_n, b_n):
        return tf.add(a_n, b_n)

    with pytest.raises(tf.errors.InvalidArgumentError, match="in mismatched"):
        Compiled(mismatched)(np.ones(2), np.ones(3))


def test_functions_that_differ_only_deep_inside_do_not_share_compiled_code():
    def scaled(factor, variable):
        def function(x_n):
            for _ in tf.range(2):
                x_n = x_n * factor + variable
            return x_n

        return Compiled(function, {1})(np.ones(1, np.float32))[0]

    assert [scaled(factor, tf.Variable(shift)) for factor, shift in [(2, 0.0), (3, 0.0), (3, 1.0)]] == [
        4,
        9,
        13,
    ]


def test_one_image_gets_the_outputs_that_it_gets_in_a_batch():
    network = build_cnn((16, 16, 2), 3, size=8, convs="tiny")
    forward = Compiled(lambda x_n, scale_n: (network(x_n), network(x_n)[:, 0] * scale_n))
    x_n, scale_n = np.random.default_rng(0).integers(256, size=(3, 16, 16, 2), dtype=np.uint8), np.arange(3.0)
    for alone, together in zip(forward(x_n[2:], scale_n[2:]), forward(x_n, scale_n), strict=True):
        np.testing.assert_allclose(alone, together[2:], atol=1e-6, strict=True)
