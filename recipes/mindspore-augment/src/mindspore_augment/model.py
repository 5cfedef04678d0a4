"""ResNet-18 (He et al., 2016), with its parts named as in timm's weight files.

Edit it freely: training, `predict` and `evaluate` all call `construct`.
"""

from collections.abc import Iterable
from pathlib import Path

from mindspore import Parameter, Tensor, nn, ops
from safetensors.numpy import load_file, save

from pinbook_shared.errors import InputError

from .compat import prepare_cpu

STAGES = [("conv1.", "bn1.", "layer1."), ("layer2.",), ("layer3.",), ("layer4.",)]
_BATCH_NORM_NAMES = {
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2d:
    # MindSpore's default, "same", pads a strided convolution unevenly, unlike PyTorch.
    return nn.Conv2d(inputs, outputs, size, stride, pad_mode="pad", padding=size // 2)


class Block(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = convolution(inputs, outputs, 3, stride)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = convolution(outputs, outputs, 3, 1)
        # Starting at zero, a new block passes its input through, which trains faster.
        self.bn2 = nn.BatchNorm2d(outputs, gamma_init="zeros")
        self.downsample = nn.Identity()
        if stride > 1:
            shortcut = convolution(inputs, outputs, 1, stride)
            self.downsample = nn.SequentialCell(shortcut, nn.BatchNorm2d(outputs))

    def construct(self, x: Tensor) -> Tensor:
        y = ops.relu(self.bn1(self.conv1(x)))
        return ops.relu(self.bn2(self.conv2(y)) + self.downsample(x))


def stage(inputs: int, outputs: int, stride: int) -> nn.SequentialCell:
    return nn.SequentialCell(Block(inputs, outputs, stride), Block(outputs, outputs, 1))


class ResNet18(nn.Cell):
    def __init__(self, num_classes: int, width: int = 64) -> None:
        prepare_cpu()
        super().__init__()
        self.conv1 = convolution(3, width, 7, 2)
        self.bn1 = nn.BatchNorm2d(width)
        self.pool = nn.MaxPool2d(3, 2)
        self.layer1 = stage(width, width, 1)
        self.layer2 = stage(width, 2 * width, 2)
        self.layer3 = stage(2 * width, 4 * width, 2)
        self.layer4 = stage(4 * width, 8 * width, 2)
        self.fc = nn.Dense(8 * width, num_classes, weight_init="zeros", bias_init="zeros")

    def construct(self, images: Tensor) -> Tensor:
        x = ops.relu(self.bn1(self.conv1(images)))
        # After the ReLU nothing is negative, so padding with zeros never wins the maximum.
        x = self.pool(ops.pad(x, (1, 1, 1, 1)))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean(axis=(2, 3)))


def load_pretrained(network: nn.Cell, path: Path, frozen_stages: int) -> set[str]:
    """Gives the names of what was loaded. The classifier and any added layer start afresh."""
    arrays, loaded = load_file(path), set()
    frozen = tuple(name for names in STAGES[:frozen_stages] for name in names)
    for parameter in network.get_parameters():
        array = arrays.get(name_in_file(parameter))
        if array is not None and array.shape == parameter.shape and not is_classifier(parameter):
            parameter.set_data(Tensor(array))
            parameter.requires_grad &= not parameter.name.startswith(frozen)
            loaded.add(parameter.name)
    if not loaded:
        raise InputError("no pretrained weight fits the network in model.py: take --profile quick")
    return loaded


def is_classifier(parameter: Parameter) -> bool:
    return parameter.name.startswith("fc.")


def name_in_file(parameter: Parameter) -> str:
    owner, dot, name = parameter.name.rpartition(".")
    return owner + dot + _BATCH_NORM_NAMES.get(name, name)


def save_parameters(parameters: Iterable[Parameter], path: Path) -> None:
    """In safetensors, under PyTorch's names, so timm can load a trained network too."""
    path.write_bytes(save({name_in_file(each): each.asnumpy() for each in parameters}))


def load_parameters(parameters: Iterable[Parameter], path: Path) -> None:
    arrays, wanted = load_file(path), {name_in_file(each): each for each in parameters}
    for name in sorted({*arrays, *wanted}):
        if name not in arrays or name not in wanted or arrays[name].shape != wanted[name].shape:
            raise InputError(
                f"{path} is from another network than the one in model.py: they differ in {name}. "
                "Undo the edit, or train again"
            )
        wanted[name].set_data(Tensor(arrays[name]))
