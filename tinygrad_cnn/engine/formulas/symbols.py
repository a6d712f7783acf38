"""Symbols: arithmetic on them writes itself down, as a textbook would (2v, −a/b²)."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

from tinygrad_cnn.engine.op import Op, Operand

# How tightly an expression holds together, for placing brackets. −a, Σ a and a @ b are LOOSE.
ELSE, IF, OR, AND, COMPARISON, SUM, LOOSE, PRODUCT, POWER, ATOM = range(10)

INFIX = {
    **{"else": ELSE, "if": IF, "or": OR, "and": AND},
    **dict.fromkeys("=≠<≤>≥", COMPARISON),
    **dict.fromkeys("+−", SUM),
    **dict.fromkeys(["@", "⋆", "mod"], LOOSE),
    **dict.fromkeys("×/", PRODUCT),
    "^": POWER,
}

MAX_OPERANDS = 8  # that a call lists in full

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_ONE_LETTER = re.compile(r"[(√]|[^\W\de](?![A-Za-z0-9_.])")  # not e, since 2e2 is a number


def _operator(sign: str, reflected: bool = False) -> Callable[[Symbol, Any], Any]:
    return lambda a, b: infix(b, sign, a) if reflected else infix(a, sign, b)


class Symbol(Operand):
    """A piece of a formula. `many` says that it stands for more than one number."""

    number: float | None = None  # its value, if it is a plain number
    shape: tuple[int, ...]  # known only for an op's own inputs and result

    def __init__(self, text: str, binding: int = ATOM, many: bool = False) -> None:
        self.text = text
        self.binding = binding
        self.many = many
        # A product remembers its factors, so that the next × or / can tidy them up.
        self.above: Sequence[Symbol] = ()
        self.below: Sequence[Symbol] = ()

    def __str__(self) -> str:
        return self.text

    def within(self, binding: int) -> str:
        """The text, in brackets unless it holds together at least as tightly as `binding`."""
        return self.text if self.binding >= binding else f"({self.text})"

    @staticmethod
    def _record(op: Op, args: tuple[Any, ...]) -> Symbol:
        return expression(op, args)

    def __getitem__(self, key: Any) -> Symbol:
        return Symbol(f"{self.within(ATOM)}[{symbol(key)}]", many=self.many)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a Symbol has no value")

    __bool__ = __iter__ = __array__ = _refuse
    __array_ufunc__ = None  # so that `np.float32(2) * symbol` comes to us

    def __neg__(self) -> Symbol:
        return infix(-1, "×", self)

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("−"), _operator("−", True)
    __mul__, __rmul__ = _operator("×"), _operator("×", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __pow__, __rpow__ = _operator("^"), _operator("^", True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, "<≤>≥")
    __eq__, __ne__ = _operator("="), _operator("≠")
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)


def numeral(value: float, digits: int = 4) -> str:
    """A number to `digits` significant digits. Whole numbers below a billion are exact."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "inf" if value > 0 else "−inf"
    whole = value == int(value) or abs(value) >= 10**digits
    text = str(round(value)) if whole and abs(value) < 1e9 else f"{value:.{digits}g}"
    return re.sub(r"e\+?(-?)0?", r"e\1", text).replace("-", "−")


def symbol(value: Any) -> Symbol:
    """A number, an index or any other setting, as a Symbol."""
    if isinstance(value, Symbol):
        return value
    if hasattr(value, "strides"):  # an array, or one of NumPy's numbers
        return Symbol("const", many=True) if value.ndim else symbol(value.item())
    if isinstance(value, int | float):
        text = numeral(value)
        result = Symbol(text, LOOSE if value < 0 else PRODUCT if "e" in text else ATOM)
        result.number = value
        return result
    if isinstance(value, slice):
        parts = (value.start, value.stop, value.step)
        return Symbol(":".join("" if n is None else str(n) for n in parts).removesuffix(":"))
    if isinstance(value, tuple):
        items = value[:-1] if len(value) > 1 and value[-1] is ... else value
        return Symbol(", ".join(symbol(item).text for item in items))
    return Symbol("…" if value is ... else str(value))


def expression(op: Op, args: Sequence[Any]) -> Symbol:
    """The op applied to `args`, in its notation or else as a call on its operands."""
    if op.view and symbol(args[0]).number is not None:
        return symbol(args[0])  # a number is the same in any shape
    many = any(arg.many for arg in args if isinstance(arg, Symbol))
    if op.notation:
        named = {op.parameter(position): arg for position, arg in enumerate(args)}
        return _filled(op.notation, named, many)
    operands = [
        symbol(arg).text
        for position, arg in enumerate(args)
        if isinstance(arg, Symbol) or (arg is not None and op.parameter(position) in op.rules)
    ]
    if len(operands) > MAX_OPERANDS:
        operands[2:-1] = ["…"]
    return Symbol(f"{op.name}({', '.join(operands)})", many=many)


def _filled(notation: str, named: dict[str, Any], many: bool) -> Symbol:
    """A notation with its arguments put in. A term whose argument is None is left out."""
    if parts := _split(notation):
        left, sign, right = parts
        if named.get(right.strip("{}"), True) is None:
            return _filled(left, named, many)
        return infix(_filled(left, named, many), sign, _filled(right, named, many))
    if inside := re.fullmatch(r"\(([^()]*)\)", notation):
        return _filled(inside[1], named, many)  # brackets come back where they are needed
    if notation.isdigit():
        return symbol(int(notation))
    if re.fullmatch(r"{\w+}", notation):
        return symbol(named[notation[1:-1]])
    if notation.startswith("−"):
        return -_filled(notation[1:], named, many)

    def fill(match: re.Match[str]) -> str:
        before, after = notation[: match.start()], notation[match.end() :]
        fenced = before.endswith(("(", "[", "|", ", ")) and after.startswith((")", "]", "|", ","))
        return symbol(named[match[1]]).within(ELSE if fenced else ATOM)

    text = re.sub(r"{(\w+)}", fill, notation)
    if notation.startswith(("Σ", "Π")):
        return Symbol(text, LOOSE, many)
    closed = notation[-1] in ")]|" and "^" not in notation
    return Symbol(text, ATOM if closed or notation.isalpha() else POWER, many)


@cache
def _split(notation: str) -> tuple[str, str, str] | None:
    """The notation, cut at the operator that is applied last, if it has one outside brackets."""
    words, depth, cuts = notation.split(), 0, []
    for place, word in enumerate(words):
        if depth == 0 and word in INFIX:
            cuts.append(place)
        depth += sum(map(word.count, "([")) - sum(map(word.count, ")]"))
    if not cuts:
        return None
    cut = min(reversed(cuts), key=lambda place: INFIX[words[place]])
    return " ".join(words[:cut]), words[cut], " ".join(words[cut + 1 :])


def infix(left: Any, sign: str, right: Any) -> Symbol:
    """`left sign right`, with no needless brackets and no factors or powers of 1."""
    left, right = symbol(left), symbol(right)
    if sign in ("×", "/") or (sign == "@" and 1 in (left.number, right.number)):
        above, below = _factors(left)
        more_above, more_below = _factors(right)[:: -1 if sign == "/" else 1]
        return _fraction([*above, *more_above], [*below, *more_below])
    if sign == "^":
        return _power(left, right)
    binding = INFIX[sign]
    if binding == SUM and right.text.startswith("−") and right.binding > SUM:
        sign, right = "−" if sign == "+" else "+", -right
    if binding == LOOSE:
        before, after = left.within(POWER), right.within(POWER)
    else:
        chains = binding in (OR, AND, SUM)
        before = left.within(binding if chains else binding + 1)
        after = right.within(binding if chains and sign != "−" else binding + 1)
    return Symbol(f"{before} {sign} {after}", binding, left.many or right.many)


def _power(base: Symbol, exponent: Symbol) -> Symbol:
    n = exponent.number
    if n in (0, 1):
        return base if n else symbol(1)
    if n is not None and float(n).is_integer():
        raised = str(int(n)).translate(_SUPERSCRIPTS)
    else:
        raised = "^" + exponent.within(ATOM)
    return Symbol(base.within(ATOM) + raised, POWER, base.many or exponent.many)


def _factors(value: Symbol) -> tuple[Sequence[Symbol], Sequence[Symbol]]:
    return value.above or [value], value.below


def _fraction(above: list[Symbol], below: list[Symbol]) -> Symbol:
    """The product of `above` over that of `below`: one sign, numbers first, b·b below as b²."""
    top, bottom = (
        math.prod(f.number for f in side if f.number is not None) for side in (above, below)
    )
    upper = [f for f in above if f.number is None]
    texts = [f.text for f in below if f.number is None]
    distinct = {f.text: f for f in below if f.number is None}
    lower = [_power(f, symbol(texts.count(text))) for text, f in distinct.items()]
    if not upper and not lower and abs(bottom) == 1:
        return symbol(top * bottom)

    result = _product(abs(top), upper)
    text, binding = result.text, result.binding
    if lower or abs(bottom) != 1:
        divisor = _product(abs(bottom), lower)
        text, binding = f"{result.within(PRODUCT)}/{divisor.within(POWER)}", PRODUCT
    if (top < 0) != (bottom < 0):
        text, binding = "−" + Symbol(text, binding).within(PRODUCT), LOOSE
    result = Symbol(text, binding, any(f.many for f in above + below))
    result.above, result.below = above, below
    return result


def _product(number: float, factors: list[Symbol]) -> Symbol:
    """Factors side by side: 2x, a·b, and ⊙ between tensors."""
    if number != 1 or not factors:
        factors = [symbol(number), *factors]
    if len(factors) == 1:
        return factors[0]
    text = factors[0].within(PRODUCT)
    for count, factor in enumerate(factors[1:], 1):
        word = factor.within(PRODUCT)
        after_number = count == 1 and number not in (0, 1) and factors[0].binding == ATOM
        if factor.many and any(earlier.many for earlier in factors[:count]):
            text += " ⊙ " + word
        elif _ONE_LETTER.match(word) if after_number else text[-1] + word[0] == ")(":
            text += word
        else:
            text += "·" + word
    return Symbol(text, PRODUCT)
