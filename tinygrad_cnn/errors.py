"""The package's own exceptions, and the refusal of overrides that it would never call."""


class InputError(ValueError, RuntimeError):
    """A bad shape, dtype, value or setting.

    PyTorch raises `RuntimeError` for some of these and `ValueError` for others; a program that
    catches either catches this.
    """


class GradientError(RuntimeError):
    """A gradient that cannot be computed, or an edit that would make one wrong."""


def refuse_overrides(cls: type, *names: str, cure: str = "rename it or remove it") -> None:
    """Raise if `cls` defines one of `names`, which PyTorch would use and this package does not.

    Call it from `__init_subclass__`, so that the error points at the class's definition.
    """
    for name in names:
        if hasattr(cls, name):
            raise TypeError(f"{cls.__name__} defines {name}, which tinygrad_cnn never uses; {cure}")
