"""Each loss against PyTorch's, under every reduction."""

import warnings

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.nn.support import (
    DTYPES,
    as_tensor,
    chances,
    compare_recorded,
    evaluate,
    function_case,
    labels,
    normal,
    table,
)

SCORES, OTHER, LABELS = normal(6, 4) * 3, normal(4, 6).T, labels(4, 6)
MAPS, MAP_LABELS = normal(2, 4, 3, 5), labels(4, 2, 3, 5)
CHANCES, WEIGHTS = chances(6, 4), chances(4)
SOME_IGNORED = np.array([1, -100, 3, 3, -100, 0], "i8")
CERTAIN = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])

# R stands for the reduction. Class weights are constants, so they are detached.
LOSSES = [
    *((f"{name}Loss(R)(x, y)", SCORES, OTHER) for name in ("MSE", "L1", "SmoothL1", "Huber")),
    *((f"{name}Loss(R)(x, y)", SCORES, SCORES) for name in ("L1", "SmoothL1")),
    ("MSELoss(R)(x, y)", normal(0, 3), normal(0, 3)),
    ("MSELoss(R)(x, y)", normal(), chances()),
    ("MSELoss(R)(x, y)", SCORES[:1], OTHER[0]),
    ("L1Loss(R)(x, y)", SCORES[:, 0], LABELS),
    ("L1Loss(R)(x, y)", LABELS, SCORES[:, 0]),
    *((f"SmoothL1Loss(R, beta={beta})(x, y)", SCORES, OTHER) for beta in (0, 2.5)),
    ("HuberLoss(R, delta=2.5)(x, y)", SCORES, OTHER),
    *(
        (f"F.{name}_loss(x, y, R, weight=z.detach())", SCORES, OTHER, CHANCES)
        for name in ("mse", "l1", "huber")
    ),
    *(
        row
        for loss in ("NLLLoss", "CrossEntropyLoss")
        for row in [
            (f"{loss}(R)(x, y)", SCORES, LABELS),
            (f"{loss}(R)(x, y)", SCORES, LABELS.astype("uint8")),
            (f"{loss}(R)(x, y)", SCORES, SOME_IGNORED),
            (f"{loss}(R)(x, y)", SCORES, np.full(6, -100, "i8")),
            (f"{loss}(R)(x, y)", SCORES[:0], LABELS[:0]),
            (f"{loss}(R)(x, y)", SCORES[0], np.array(2, "i8")),
            (f"{loss}(R)(x, y)", MAPS, MAP_LABELS),
            (f"{loss}(R)(x, y)", np.array([[0, -np.inf, 0], [1000, 0, -1000]]), np.int64([0, 2])),
            (f"{loss}(R, ignore_index=3)(x, y)", SCORES, SOME_IGNORED.clip(0)),
            (f"{loss}(z.detach(), R)(x, y)", SCORES, LABELS.astype("uint8"), WEIGHTS),
            (f"{loss}(z.detach(), R)(x, y)", SCORES, SOME_IGNORED, WEIGHTS),
            (f"{loss}(z.detach(), R, ignore_index=1)(x, y)", MAPS, MAP_LABELS, WEIGHTS),
        ]
    ),
    *(
        (f"CrossEntropyLoss({weight}, R, label_smoothing={smoothing})(x, y)", x, y, WEIGHTS)
        for weight in ("None", "z.detach()")
        for smoothing in (0.0, 0.2)
        for x, y in [
            (SCORES, LABELS),
            (SCORES, SOME_IGNORED),
            (MAPS, MAP_LABELS),
            (SCORES, CHANCES),
            (SCORES[0], CHANCES[0]),
            (MAPS, chances(*MAPS.shape)),
        ]
    ),
    ("BCELoss(R)(x, y)", CHANCES, CHANCES[::-1]),
    ("BCELoss(R)(x, y.detach())", *CERTAIN),
    ("BCELoss(z.detach(), R)(x, y)", CHANCES, CHANCES.round(), WEIGHTS),
    ("BCEWithLogitsLoss(R)(x, y)", SCORES, CHANCES),
    ("BCEWithLogitsLoss(R)(x, y)", np.array([-1000.0, 1000, 0, 0]), CERTAIN[1]),
    ("BCEWithLogitsLoss(z.detach(), R, pos_weight=3 * z.detach())(x, y)", SCORES, CHANCES, WEIGHTS),
    ("KLDivLoss(R)(x, y)", SCORES, CHANCES),
    ("KLDivLoss(R)(x, y.detach())", SCORES, CHANCES.round()),
    ("KLDivLoss(R, log_target=True)(x, y)", SCORES, OTHER),
    ("TripletMarginLoss(R)(x, y, z)", SCORES, OTHER, CHANCES),
    ("TripletMarginLoss(2.0, 1, swap=True, R)(x, y, z)", SCORES, OTHER, CHANCES),
    ("TripletMarginLoss(eps=0.3, R)(x, y, z)", SCORES, OTHER, CHANCES),
]

SPELLINGS = [
    *((f"F.{name}_loss(x, y)", SCORES, OTHER) for name in ("mse", "l1", "smooth_l1", "huber")),
    ("F.triplet_margin_loss(x, y, z)", SCORES, OTHER, CHANCES),
    ("F.binary_cross_entropy_with_logits(x, y)", SCORES, CHANCES),
    ("F.kl_div(x, y)", SCORES, CHANCES),
    ("KLDivLoss(reduction='batchmean')(x, y)", SCORES, CHANCES),
    ("MSELoss(size_average=False)(x, y)", SCORES, OTHER),
    ("MSELoss(True, False)(x, y)", SCORES, OTHER),
    ("F.nll_loss(x, y, size_average=False)", SCORES, LABELS),
    ("F.cross_entropy(x, y, reduce=False)", SCORES, LABELS),
    ("F.binary_cross_entropy(x, y, size_average=True)", CHANCES, CHANCES.round()),
    ("F.mse_loss(x.float(), y.double()).detach().to(x.dtype)", SCORES, OTHER),
]

REFUSALS = [
    ("F.cross_entropy(x, y)", np.array([0, 1, 2, 3, 4, 0]), "label 4 is out of bounds"),
    ("F.cross_entropy(x, y)", np.array([0, 1, 2, 3, -1, 0]), "label -1 is out of bounds"),
    ("F.nll_loss(x, y)", np.array([0, 1, 2, 3, -1, 0]), "label -1 is out of bounds"),
    ("F.cross_entropy(x, y)", LABELS.astype(float), r"\.long\(\)"),
    ("F.cross_entropy(x, y)", LABELS > 1, r"\.long\(\)"),
    ("F.cross_entropy(x, y)", LABELS[:, None], r"reshape\(\(6,\)\)"),
    ("F.cross_entropy(x, y)", LABELS[:5], "batch size"),
    ("F.cross_entropy(x, F.one_hot(y, 4))", LABELS, "argmax"),
    ("F.cross_entropy(y, x)", LABELS, "floating-point.*int64"),
    ("F.cross_entropy(x, y, torch.ones(3))", LABELS, "weight"),
    ("F.cross_entropy(x, y, torch.ones(4).double())", LABELS, "dtype"),
    ("F.cross_entropy(x, y, label_smoothing=1.5)", LABELS, "1.5"),
    ("F.cross_entropy(x, y, ignore_index=1)", CHANCES, "ignore_index"),
    ("F.cross_entropy(x, y, reduction='avg')", LABELS, "'avg'"),
    ("F.cross_entropy(x, y.tolist())", LABELS, "expects a Tensor"),
    ("CrossEntropyLoss(x, y)", LABELS, "criterion"),
    ("MSELoss(x, y)", OTHER, "criterion"),
    ("MSELoss(reduction='batchmean')(x, y)", OTHER, "'batchmean'"),
    ("F.mse_loss(x, y)", OTHER[:5], "one shape"),
    ("F.binary_cross_entropy(x, y)", CHANCES, "sigmoid"),
    ("F.binary_cross_entropy(y, x)", CHANCES, "target should be between 0 and 1"),
    ("F.binary_cross_entropy(y * torch.nan, y)", CHANCES, "nan"),
    ("F.binary_cross_entropy(y, y.long())", CHANCES, r"\.float\(\)"),
    ("F.binary_cross_entropy(y[:, :1], y[:, 0])", CHANCES, "view_as"),
    ("F.binary_cross_entropy_with_logits(x, y.long())", CHANCES, r"\.float\(\)"),
    ("F.huber_loss(x, y, delta=0)", OTHER, "delta"),
    ("F.smooth_l1_loss(x, y, beta=-1)", OTHER, "beta"),
]


@pytest.mark.parametrize("dtype", DTYPES)
@table(LOSSES)
def test_loss(like_pytorch, source, arrays, dtype):
    for reduction in ("mean", "sum", "none"):
        call = source.replace("R", f"reduction={reduction!r}")
        compare_recorded(like_pytorch, *function_case(call, arrays, dtype))


@table(SPELLINGS)
def test_other_spellings(like_pytorch, source, arrays):
    compare_recorded(like_pytorch, *function_case(source, arrays, "float32"))


@pytest.mark.parametrize(("source", "y", "words"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_refusal_names_its_cause(source, y, words):
    with pytest.raises((tg.errors.InputError, TypeError), match=words):
        evaluate(tg, source, x=as_tensor(tg, SCORES), y=as_tensor(tg, y))


def test_pytorch_refuses_the_same(torch):
    for source, y, _ in REFUSALS:
        refusal = pytest.raises((RuntimeError, TypeError, IndexError, ValueError))
        with warnings.catch_warnings(action="ignore"), refusal:
            evaluate(torch, source, x=as_tensor(torch, SCORES), y=as_tensor(torch, y))
            pytest.fail(f"PyTorch accepts {source}")
