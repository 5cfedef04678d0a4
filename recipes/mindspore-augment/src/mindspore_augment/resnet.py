"""ResNet-18 (He et al., 2016), with its parts named as in timm's weight files."""

from collections.abc import Iterable
from pathlib import Path

from mindspore import Parameter, Tensor, nn, ops
from safetensors.numpy import load_file, save

from .compat import prepare_cpu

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
        return self.from_stage(4, self.up_to_stage(4, images))

    def up_to_stage(self, count: int, images: Tensor) -> Tensor:
        """The first `count` stages. Split off, they need no gradients when frozen."""
        if count == 0:
            return images
        return self._stages(self._stem(images), 0, count)

    def from_stage(self, count: int, x: Tensor) -> Tensor:
        x = self._stages(x if count else self._stem(x), count, 4)
        return self.fc(x.mean(axis=(2, 3)))

    def parameters_from_stage(self, count: int) -> list[Parameter]:
        stem = ("conv1", "bn1") if count else ()
        frozen = (*stem, *(f"layer{number + 1}" for number in range(count)))
        return [each for each in self.trainable_params() if not each.name.startswith(frozen)]

    def _stem(self, images: Tensor) -> Tensor:
        x = ops.relu(self.bn1(self.conv1(images)))
        # After the ReLU nothing is negative, so padding with zeros never wins the maximum.
        return self.pool(ops.pad(x, (1, 1, 1, 1)))

    def _stages(self, x: Tensor, start: int, stop: int) -> Tensor:
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4)[start:stop]:
            x = layer(x)
        return x


def name_in_file(parameter: Parameter) -> str:
    owner, dot, name = parameter.name.rpartition(".")
    return owner + dot + _BATCH_NORM_NAMES.get(name, name)


def save_parameters(parameters: Iterable[Parameter], path: Path) -> None:
    """In safetensors, under PyTorch's names, so timm can load a trained network too."""
    path.write_bytes(save({name_in_file(each): each.asnumpy() for each in parameters}))


def load_parameters(parameters: Iterable[Parameter], path: Path) -> None:
    arrays = load_file(path)
    for parameter in parameters:
        parameter.set_data(Tensor(arrays[name_in_file(parameter)]))
