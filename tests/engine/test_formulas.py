import math
import re

import numpy as np
import pytest

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.ops.catalog import CALLS, as_tensors
from tinygrad_cnn.engine import op as declare
from tinygrad_cnn.engine.formulas.rules import forward_formula, gradient_formulas
from tinygrad_cnn.engine.formulas.symbols import Symbol, numeral


@pytest.mark.parametrize(("op", "args"), CALLS)
def test_every_op_has_a_forward_and_a_gradient_formula(op, args):
    node = op(*as_tensors(op, args)).node
    names = [f"v{position}" for position in range(len(args))]
    forward = forward_formula(node, names)
    rules = list(gradient_formulas(node, names, upstream="UP").values())
    assert "v" in forward or forward in ("0", "1")
    assert rules and all("UP" in rule or rule == "0" for rule in rules)
    for formula in (forward, *rules):
        assert not re.search(r"[{}]|None|object at|array\(", formula)
        assert formula.count("(") == formula.count(")")


@pytest.mark.parametrize(
    ("function", "forward", "derivatives"),
    [
        (lambda a, b: a**2, "a²", ["2a"]),
        (lambda a, b: a**3, "a³", ["3a²"]),
        (lambda a, b: a**-1, "a⁻¹", ["−a⁻²"]),
        (lambda a, b: a**0.5, "a^0.5", ["0.5a^(−0.5)"]),
        (lambda a, b: a * b, "a·b", ["b", "a"]),
        (lambda a, b: a * -3, "−3a", ["−3"]),
        (lambda a, b: a + -3, "a − 3", ["1"]),
        (lambda a, b: a - b, "a − b", ["1", "−1"]),
        (lambda a, b: a / b, "a/b", ["1/b", "−a/b²"]),
        (lambda a, b: 2 / a, "2/a", ["−2/a²"]),
        (lambda a, b: a**b, "a^b", ["b·a^(b − 1)", "a^b·log(a)"]),
        (lambda a, b: a.sigmoid(), "σ(a)", ["σ(a)(1 − σ(a))"]),
        (lambda a, b: a.tanh(), "tanh(a)", ["1 − tanh(a)²"]),
        (lambda a, b: a.sqrt(), "√a", ["1/(2√a)"]),
        (lambda a, b: a.cos(), "cos(a)", ["−sin(a)"]),
        (lambda a, b: F.leaky_relu(a, 0.1), "leaky_relu(a)", ["1 if a > 0 else 0.1"]),
    ],
)
def test_derivatives_read_as_a_textbooks(function, forward, derivatives):
    a, b = tg.tensor(2.0, requires_grad=True), tg.tensor(3.0, requires_grad=True)
    node = function(a, b).node
    names = ["b" if parent is b.node else "a" for parent in node.parents]
    assert forward_formula(node, names) == forward
    local = list(gradient_formulas(node, names, upstream=1).values())
    assert local == derivatives


def test_tensors_multiply_elementwise_and_a_missing_bias_is_left_out():
    x, w = tg.ones(2, 3, requires_grad=True), tg.ones(3, 3, requires_grad=True)
    assert gradient_formulas((x * x).node, "xy")[0] == "g ⊙ y"
    assert gradient_formulas(x.sigmoid().node, "x", out="σ")[0] == "g ⊙ σ ⊙ (1 − σ)"
    assert forward_formula(F.linear(x, w).node, "xWb") == "x @ Wᵀ"
    assert forward_formula(F.linear(x, w, w[0]).node, "xWb") == "x @ Wᵀ + b"
    assert forward_formula(x[1, :2].node, "x_") == "x[1, :2]"


def test_a_name_that_looks_like_a_number_is_not_simplified_away():
    assert str(Symbol("1") * Symbol("a")) == "1·a"


def random_expression(random, depth):
    if depth == 0 or random.random() < 0.15:
        return random.choice(["a", "b", "c", "a", "b", "(2)", "(-3)", "(0.5)", "(1)"])
    left, right = (random_expression(random, depth - 1) for _ in range(2))
    forms = [f"({left} {sign} {right})" for sign in "+-*/"] + [f"(-{left})", f"({left} ** 2)"]
    return random.choice(forms)


def as_python(formula):
    formula = formula.replace("−", "-").replace("·", "*").replace(")(", ")*(")
    formula = re.sub(r"(\d)([abc(])", r"\1*\2", formula)
    raised = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
    return re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda match: "**" + match[0].translate(raised), formula)


def test_brackets_and_tidying_keep_the_value():
    random, numbers = np.random.default_rng(0), {"a": 1.37, "b": -0.59, "c": 2.11}
    for _ in range(1000):
        source = random_expression(random, 3)
        try:
            expected = eval(source, dict(numbers))
        except ZeroDivisionError:
            continue
        formula = str(eval(source, {name: Symbol(name) for name in numbers}))
        got = eval(as_python(formula), dict(numbers))
        assert got == pytest.approx(expected, rel=5e-3, abs=1e-9), (source, formula)


@pytest.mark.parametrize(
    ("value", "text"),
    [(64.0, "64"), (-0.0, "0"), (-0.123456, "−0.1235"), (1.5e-7, "1.5e−7"), (123456.7, "123457")]
    + [(2.0**50, "1.126e15"), (math.nan, "NaN"), (-math.inf, "−inf")],
)
def test_numerals(value, text):
    assert numeral(value) == text


@pytest.mark.parametrize(
    ("rule", "formula"),
    [
        (lambda g, x: g * (x.shape[0] - 1) * 2, "2g"),
        (lambda g: np.float32(2) * g, "2g"),
        (lambda g, x: g * np.where(x > 0, 2, 2), "double.backward(g)"),
        (lambda g, x: g.reshape(-1) * (len(x) if x.ndim else 0), "double.backward(g)"),
        (lambda g, x: g * 2 if x[0] > 0 else g, "double.backward(g)"),
    ],
)
def test_any_working_rule_can_be_printed_and_drawn(rule, formula):
    @declare(x=rule)
    def double(x):
        return 2 * x

    x = tg.ones(2, requires_grad=True)
    with tg.viz.trace() as trace:
        y = double(x)
        y.sum().backward()
    assert x.grad.tolist() == [2, 2] and y.tape()[0].rules == (("x1", formula),)
    assert "double" in str(trace) and "double" in tg.viz.make_dot(y).source


def test_a_rule_with_a_mistyped_parameter_is_refused_when_it_is_declared():
    with pytest.raises(TypeError, match=r"scaled's rule for `x` asks for \['facter'\].*'factor'"):

        @declare(x=lambda g, facter: g * facter)
        def scaled(x, factor):
            return x * factor


def test_a_rule_reads_a_default_argument():
    @declare(x=lambda g, factor: g * factor)
    def scaled(x, factor=3):
        return x * factor

    x = tg.ones(1, requires_grad=True)
    (scaled(x) + scaled(x, 10)).backward()
    assert x.grad.item() == 13
