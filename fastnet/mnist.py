"""Load MNIST, the sample of it in this package, or any data set in its layout, such as Fashion-MNIST.

A loader given a `folder` reads the IDX files in it and never downloads. Without one it reads
`$FASTNET_DATA/mnist`, or the user's cache if that variable is not set, and downloads the files missing there.
An absent file raises `FileNotFoundError`, and a malformed one `ValueError`.
"""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import ArrayLike

from fastnet._files import write_atomically
from fastnet._idx import read_idx

__all__ = ["load_matrix_data", "load_sample", "load_test_data", "load_train_data", "vectorize"]

_Folder = str | os.PathLike[str] | None
_Pair = tuple[np.ndarray, np.ndarray]

_CLASSES = 10
_SAMPLE_FOLDER = Path(__file__).parent / "data"
_MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
_SHA256 = {
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
# To connect, and between bytes: trades patience with a slow link for a quick error when offline.
_TIMEOUT_SECONDS = (3.0, 10.0)


def load_train_data(folder: _Folder = None) -> _Pair:
    """Return the uint8 training images and labels: (60000, 28, 28) and (60000,) for MNIST."""
    return _load_split("train", folder)


def load_test_data(folder: _Folder = None) -> _Pair:
    """Return the uint8 test images and labels: (10000, 28, 28) and (10000,) for MNIST."""
    return _load_split("t10k", folder)


def load_matrix_data(folder: _Folder = None) -> tuple[_Pair, _Pair]:
    """Return `((X, Y), (X_test, y_test))`, the `train_data` and `test_data` of `Network.SGD`.

    X and X_test hold one image per row, as float64 pixels / 255. Y is one-hot, float64 (n, 10), and y_test
    holds uint8 labels (n,).
    """
    images, labels = load_train_data(folder)
    test_images, test_labels = load_test_data(folder)
    if images.shape[1:] != test_images.shape[1:]:
        raise ValueError(
            f"the training images in {folder or _default_folder()} have the shape {images.shape[1:]}, "
            f"but the test images {test_images.shape[1:]}"
        )
    return (_scaled_rows(images), vectorize(labels)[:, :, 0]), (_scaled_rows(test_images), test_labels)


def load_sample() -> tuple[_Pair, _Pair]:
    """Return every tenth row of `load_matrix_data()`, 6,000 and 1,000 images, from files in this package."""
    return load_matrix_data(_SAMPLE_FOLDER)


def vectorize(labels: ArrayLike) -> np.ndarray:
    """Turn n labels from 0 to 9 into one-hot columns, float64 (n, 10, 1)."""
    if np.ma.is_masked(labels):
        raise ValueError("labels must be whole numbers from 0 to 9, got masked values")
    labels = np.asarray(labels)
    if labels.dtype.kind not in "biuf":
        raise TypeError(f"labels must be numbers, got the dtype {labels.dtype}")
    if labels.ndim != 1:
        raise ValueError(f"labels must have the shape (n,), got {labels.shape}")
    one_hot = labels[:, None] == np.arange(_CLASSES)
    if np.count_nonzero(one_hot) < len(labels):
        row = one_hot.any(axis=1).argmin()
        raise ValueError(f"labels must be whole numbers from 0 to 9, got {labels[row]} in row {row}")
    return one_hot.astype(np.float64).reshape(-1, _CLASSES, 1)


def _scaled_rows(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1) / 255.0


def _load_split(split: str, folder: _Folder) -> _Pair:
    images_path = _locate(f"{split}-images-idx3-ubyte", folder)
    labels_path = _locate(f"{split}-labels-idx1-ubyte", folder)
    images, labels = read_idx(images_path, ndim=3), read_idx(labels_path, ndim=1)
    if len(images) != len(labels):
        raise ValueError(f"{images_path} holds {len(images):,} images, but {labels_path} holds {len(labels):,} labels")
    if labels.max() >= _CLASSES:
        raise ValueError(f"{labels_path} holds the label {labels.max()}, expected labels from 0 to 9")
    return images, labels


def _default_folder() -> Path:
    root = os.environ.get("FASTNET_DATA") or platformdirs.user_cache_path("fastnet")
    return Path(root).expanduser() / "mnist"


def _locate(name: str, folder: _Folder) -> Path:
    """Return the path of a file under any of its usual names; only the default folder is downloaded into."""
    place = _default_folder() if folder is None else Path(folder).expanduser()
    dotted = name.replace("-idx", ".idx")
    names = (name, dotted, f"{name}.gz", f"{dotted}.gz")  # unpacked files first: they load faster
    for candidate in names:
        if (place / candidate).is_file():
            return place / candidate
    if folder is None:
        return _download(f"{name}.gz", place)
    if not place.is_dir():
        raise FileNotFoundError(f"{place} is not a folder: expected a folder of IDX files")
    raise FileNotFoundError(f"{place} holds none of {', '.join(names)}")


def _download(name: str, folder: Path) -> Path:
    """Fetch a file from the first mirror that has it.

    `pooch.retrieve` would keep its temporary file's mode, which lets only the owner read it.
    """
    failures = []
    for mirror in _MIRRORS:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with write_atomically(folder / name) as file:
                file.write(_fetch(mirror + name, _SHA256[name]))
            return folder / name
        except (OSError, ValueError) as error:  # network and disk errors; a wrong checksum
            failures.append(f"{mirror}: {error}")
    raise FileNotFoundError(
        f"could not download MNIST. Put {', '.join(_SHA256)} in {folder}, or use the sample that needs no "
        f"download, fastnet.mnist.load_sample(). Tried {'; '.join(failures)}"
    )


def _fetch(url: str, sha256: str) -> bytes:
    import pooch  # slow to import, and needed at most once per machine

    pooch.get_logger().info("Downloading %s", url)
    content = io.BytesIO()
    pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, content, None)
    if hashlib.sha256(content.getvalue()).hexdigest() != sha256:
        raise ValueError(f"the download does not match its SHA-256, {sha256}")
    return content.getvalue()
