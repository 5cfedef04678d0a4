import pytest
from pictures import write_classes

# Before any test runs a MindSpore operation, after which it would come too late.
from mindspore_augment.compat import prepare_cpu
from pinbook_shared.on_mindspore.device import use_device

use_device()
prepare_cpu()


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """23 images in three classes. Not to be changed."""
    return write_classes(tmp_path_factory.mktemp("photos"), {"ant": 9, "bee": 8, "cat": 6})
