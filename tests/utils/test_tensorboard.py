import struct

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn

pytest.importorskip("tensorboardX", reason="tensorboardX is not installed")

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.graph_pb2 import GraphDef

from tinygrad_cnn.utils.tensorboard import SummaryWriter


def events_in(folder):
    """A record is its length, a checksum, the event and another checksum."""
    [path] = folder.glob("events.*")
    data = path.read_bytes()
    while data:
        end = 12 + struct.unpack_from("<Q", data)[0]
        yield Event.FromString(data[12:end])
        data = data[end + 4 :]


def test_tensors_are_logged_with_or_without_a_gradient(tmp_path):
    weight, images = nn.Parameter(tg.arange(4.0)), tg.rand(4, 1, 8, 6)
    with SummaryWriter(log_dir=tmp_path) as writer:
        assert writer.log_dir == writer.get_logdir() == str(tmp_path)
        writer.add_scalar("loss", weight.sum(), global_step=tg.tensor(7))
        writer.add_scalars("both", {"train": weight.mean()}, 1)
        writer.add_histogram("weight", values=weight)
        writer.add_image("one", images[0])
        writer.add_images("all", images)
        writer.add_pr_curve("curve", weight > 1, weight / 4)
        writer.add_embedding(images.flatten(1), tg.arange(4), images[..., :6, :])
        writer.add_hparams({"lr": 0.1}, {"best": weight.max()}, run_name="first")
    logged = {v.tag: (event.step, v) for event in events_in(tmp_path) for v in event.summary.value}
    assert (logged["loss"][0], logged["loss"][1].simple_value) == (7, 6)
    assert logged["weight"][1].histo.sum_squares == 14
    assert (logged["one"][1].image.height, logged["all"][1].image.width) == (8, 24)
    assert (tmp_path / "00000/default/metadata.tsv").read_text().split() == list("0123")
    for folder, value in ("both/train", 1.5), ("first", 3):
        assert list(events_in(tmp_path / folder))[-1].summary.value[0].simple_value == value


def test_the_graph_follows_the_data_and_leaves_the_model_alone(tmp_path):
    relu = nn.ReLU(inplace=True)
    model = nn.Sequential(nn.LazyConv2d(2, 3, bias=False), relu, nn.BatchNorm2d(2), relu)
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model, tg.randn(5, 1, 4, 4))
    graph = GraphDef.FromString(list(events_in(tmp_path))[-1].graph_def)
    inputs = {node.name: list(node.input) for node in graph.node}
    assert inputs["Sequential/0/conv2d"] == ["input", "Sequential/0/weight"]
    assert inputs["Sequential/1/relu"] == ["Sequential/0/conv2d"]
    assert inputs["Sequential/2/frozen_batch_norm"][0] == "Sequential/1/relu"
    assert inputs["Sequential/1/relu[2]"] == ["Sequential/2/frozen_batch_norm"]
    assert [d.size for d in graph.node[-1].attr["_output_shapes"].list.shape[0].dim] == [5, 2, 2, 2]
    assert model.training and model[2].num_batches_tracked == 0
