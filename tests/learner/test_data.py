import gzip
import pickle
import random
import struct
import urllib.error
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bridge.errors import InputError
from gl_agent.learner.data.dataset import open_dataset
from gl_agent.learner.settings import TrainSettings
from tests.fuzzing import damaged

PIXELS = np.random.default_rng(0).integers(256, size=(12, 3, 6, 5), dtype=np.uint8)
LABELS = np.arange(12) % 3


def opened(dataset, **train):
    return open_dataset(TrainSettings(dataset=str(dataset), **train))


def npz(folder, x=PIXELS, y=LABELS, **replaced):
    arrays = {"x_train": x[:9], "y_train": y[:9], "x_test": x[9:], "y_test": y[9:]} | replaced
    np.savez(folder / "data.npz", **{k: v for k, v in arrays.items() if v is not None})
    return folder / "data.npz"


def assert_standardised(dataset, raw, axes):
    train = raw[:9].astype(float)
    expected = (raw - train.mean(axes, keepdims=True)) / train.std(axes, keepdims=True)
    np.testing.assert_allclose(np.concatenate(dataset.standardised()), expected, atol=1e-5)


def test_digits_are_scikit_learns_split_without_overlap():
    from sklearn.datasets import load_digits

    dataset = opened("digits")
    rows = [
        (*image.ravel(), label)
        for part in (dataset.train, dataset.test)
        for image, label in zip(part.read_all(), part.labels, strict=True)
    ]
    inputs, labels = load_digits(return_X_y=True)
    assert sorted(rows) == sorted((*x, y) for x, y in zip(inputs, labels, strict=True))
    assert np.bincount(dataset.test.labels) == pytest.approx(np.bincount(labels) / 5, abs=0.5)


@pytest.mark.parametrize(
    "stored", [PIXELS, PIXELS.transpose(0, 2, 3, 1), PIXELS / 255, PIXELS.astype(">f4") + 1e6]
)
def test_images_in_any_layout_are_standardised_by_channel(tmp_path, stored):
    assert_standardised(opened(npz(tmp_path, stored)), PIXELS, (0, 2, 3))


def test_grey_flat_and_tabular_inputs(tmp_path):
    assert_standardised(opened(npz(tmp_path, PIXELS[:, 0])), PIXELS[:, :1], (0, 2, 3))
    rows = PIXELS.reshape(12, -1)
    assert_standardised(opened(npz(tmp_path, rows)), rows, (0, 1))
    assert_standardised(opened(npz(tmp_path, rows / 255)), rows, (0, 1))
    table = rows[:, :2] * [1e-3, 1e3]
    assert_standardised(opened(npz(tmp_path, table)), table, 0)
    constant = opened(npz(tmp_path, np.full((12, 2), 7.1))).standardised()[0]
    np.testing.assert_allclose(constant, 0, atol=1e-6)


@pytest.mark.parametrize(
    "stored",
    [
        LABELS[:, None],
        LABELS * 5 + 1,
        LABELS - 1.0,
        np.eye(3)[LABELS],
        np.array(["ant", "bee", "cat"])[LABELS],
        np.array([b"ant", b"bee", b"cat"])[LABELS],
    ],
)
def test_labels_in_any_form(tmp_path, stored):
    dataset = opened(npz(tmp_path, y=stored))
    assert [*dataset.train.labels, *dataset.test.labels] == list(LABELS)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y_test": None}, "has no y_test"),
        ({"y_train": LABELS[:8]}, "not one class for each of 9"),
        ({"y": LABELS + 0.5}, "whole numbers"),
        ({"y": LABELS * 0}, "needs 2 to"),
        ({"y": LABELS.astype(object)}, "y_train is not a plain array"),
        ({"y_test": np.array([1, 2, 3])}, "class 3 is in the test set"),
        ({"x_test": PIXELS[9:, :, :5]}, "x_test of"),
        ({"x_test": np.empty((0, 4))}, "neither vectors nor images"),
        ({"x": np.where(np.arange(12) == 4, np.nan, 1)}, r"x_train\[4\] holds NaN"),
        ({"x": np.zeros((12, 3, 8, 3))}, "first axis or the last"),
        ({"x": np.full((12, 2), "a")}, "not real numbers"),
    ],
)
def test_a_bad_npz_is_refused_with_its_cause(tmp_path, arrays, message):
    with pytest.raises(InputError, match=rf"^train\.dataset: .*{message}"):
        opened(npz(tmp_path, **arrays))


def test_other_files_and_impossible_counts_are_refused(tmp_path):
    file = npz(tmp_path)
    with pytest.raises(InputError, match=r"^train\.train_samples: 10 is more than the 9"):
        opened(file, train_samples=10)
    with pytest.raises(InputError, match=r"^train\.image_px"):
        opened(file, image_px=4)
    file.write_bytes(file.read_bytes()[:300])
    with pytest.raises(InputError, match=r"not an \.npz"):
        opened(file)


def test_a_subset_is_drawn_from_the_whole_file(tmp_path):
    numbers = np.arange(1000)
    dataset = opened(
        npz(tmp_path, x=numbers, x_train=numbers, y_train=numbers // 100, y=numbers * 0),
        train_samples=200,
    )
    chosen = dataset.train.read_all()[:, 0]
    assert len(set(chosen)) == 200 and set(dataset.train.labels) == set(range(10))
    assert list(chosen // 100) == list(dataset.train.labels)


def picture(file, colour, mode="RGB", size=(6, 4), **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).convert(mode).save(file, **options)


def test_a_split_folder_of_mixed_files(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    picture(tmp_path / "Train/red/a.PNG", "red", "RGBA")
    picture(tmp_path / "Train/red/deeper/b.gif", "red", "P")
    picture(tmp_path / "Train/white/c.bmp", "white", "L")
    picture(tmp_path / "val/white/d.JPG", "white", size=(4, 6), exif=turned)
    for stray in (".DS_Store", "Train/red/._a.PNG", "Train/red/Thumbs.db", "Train/.cache/x.png"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_text("no image")
    dataset = opened(tmp_path)
    assert (dataset.shape, list(dataset.class_names)) == ((3, 4, 6), ["red", "white"])
    assert (list(dataset.train.labels), list(dataset.test.labels)) == ([0, 0, 1], [1])
    assert dataset.train.read_all()[:, :, 0, 0].tolist() == [[255, 0, 0]] * 2 + [[255] * 3]
    assert dataset.test.read_all().min() == 255


def test_an_unsplit_folder_of_mixed_sizes(tmp_path):
    for number in range(20):
        picture(tmp_path / f"{number % 2}/{number}.png", (number,) * 3, "L", (5 + number, 9))
    with pytest.raises(InputError, match=r"^train\.image_px: the images differ in size"):
        opened(tmp_path)
    dataset = opened(tmp_path, image_px=4)
    assert (dataset.shape, list(np.bincount(dataset.test.labels))) == ((1, 4, 4), [2, 2])
    shades = [part.read_all()[:, 0, 0, 0] for part in (dataset.train, dataset.test)]
    assert sorted(np.concatenate(shades)) == list(range(20))
    assert list(shades[0] % 2) == list(dataset.train.labels)


def test_sixteen_bit_images_are_not_clipped(tmp_path):
    for name, level in (("train/a", 300), ("train/b", 60_000), ("test/a", 400)):
        (tmp_path / name).mkdir(parents=True)
        Image.fromarray(np.full((2, 2), level, np.uint16)).save(tmp_path / name / "x.png")
    assert opened(tmp_path).train.read_all()[:, 0, 0, 0].tolist() == [300, 60_000]
    picture(tmp_path / "train/a/y.png", "red", size=(2, 2))
    with pytest.raises(InputError, match="share no scale"):
        opened(tmp_path)


def test_a_bad_folder_is_refused_with_its_cause(tmp_path):
    picture(tmp_path / "loose.png", "red")
    with pytest.raises(InputError, match="one subfolder per class"):
        opened(tmp_path)
    picture(tmp_path / "a/1.png", "red")
    picture(tmp_path / "b/1.png", "red")
    with pytest.raises(InputError, match="too few samples"):
        opened(tmp_path)
    (tmp_path / "b/2.jpg").write_text("no image")
    with pytest.raises(InputError, match=r"2\.jpg cannot be read"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["car", "train", "valid"], None),
        (["train", "test"], "train has no images in subfolders"),
        (["train/a", "train/b", "test"], "test has no images in subfolders"),
        (["seg_train/a", "seg_train/b", "seg_test/a", "seg_test/b"], "could be seg_test"),
    ],
)
def test_a_split_is_never_taken_for_classes(tmp_path, folders, message):
    for folder in folders:
        for number in range(3):
            picture(tmp_path / folder / f"{number}.png", "red")
    if message is None:
        assert list(opened(tmp_path).class_names) == folders
    else:
        with pytest.raises(InputError, match=message):
            opened(tmp_path)


def write_mnist(folder, labels=range(10), suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    images = np.random.default_rng(0).bytes(len(labels) * 784)
    pack = gzip.compress if suffix else bytes
    for part in ("train", "t10k"):
        header = struct.pack(">4I", 2051, len(labels), 28, 28)
        (folder / f"{part}-images-idx3-ubyte{suffix}").write_bytes(pack(header + images))
        header = struct.pack(">2I", 2049, len(labels))
        (folder / f"{part}-labels-idx1-ubyte{suffix}").write_bytes(pack(header + bytes(labels)))


def test_mnist_is_read_as_torchvision_reads_it(tmp_path):
    from torchvision.datasets import FashionMNIST

    write_mnist(tmp_path / "torchvision/FashionMNIST/raw")
    write_mnist(tmp_path / "debian", suffix=".gz")
    expected = FashionMNIST(tmp_path / "torchvision")
    for layout in ("torchvision", "debian"):
        train = opened("fashion-mnist", data_dir=str(tmp_path / layout)).train
        np.testing.assert_array_equal(train.read_all()[:, 0], expected.data)
        np.testing.assert_array_equal(train.labels, expected.targets)


def test_a_wrong_data_dir_is_refused_with_its_cause(tmp_path):
    with pytest.raises(InputError, match=r"^train\.data_dir: .*train-images-idx3-ubyte"):
        opened("mnist", data_dir=str(tmp_path))
    write_mnist(tmp_path, [9, 0, 0, 3, 0, 2, 7, 2, 5], ".gz")
    with pytest.raises(InputError, match="holds fashion-mnist, not mnist"):
        opened("mnist", data_dir=str(tmp_path))
    file = tmp_path / "train-images-idx3-ubyte.gz"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match="is damaged"):
        opened("fashion-mnist", data_dir=str(tmp_path)).standardised()


def test_cifar_batches_are_read_and_hold_only_arrays(tmp_path):
    planes = np.random.default_rng(0).integers(256, size=(2, 3072), dtype=np.uint8)
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
        (tmp_path / name).write_bytes(pickle.dumps({"data": planes, "labels": [3, 8]}, protocol=3))
    dataset = opened("cifar10", data_dir=str(tmp_path))
    assert (len(dataset.train), list(dataset.class_names)) == (10, [3, 8])
    assert dataset.test.read_all()[1, 2, 1, 3] == planes[1, 2 * 1024 + 32 + 3]
    (tmp_path / "test_batch").write_bytes(pickle.dumps(Path("anything")))
    with pytest.raises(InputError, match="refers to pathlib"):
        opened("cifar10", data_dir=str(tmp_path))


def test_a_download_is_kept_only_when_whole(tmp_path, monkeypatch):
    from torchvision.datasets import MNIST

    def broken(self):
        write_mnist(Path(self.raw_folder))
        raise urllib.error.URLError("no route")

    monkeypatch.setenv("SKYGOSSIP_CACHE", str(tmp_path))
    monkeypatch.setattr(MNIST, "download", broken)
    for _ in range(2):
        with pytest.raises(InputError, match=rf"no route.*Put train-images.* into {tmp_path}/data"):
            opened("mnist")
    monkeypatch.setattr(MNIST, "download", lambda self: write_mnist(Path(self.raw_folder)))
    assert len(opened("mnist").train) == 10
    monkeypatch.setattr(MNIST, "download", broken)
    assert len(opened("mnist").train) == 10


@pytest.mark.filterwarnings("ignore")
def test_damaged_arrays_and_images_are_refused_or_finite(tmp_path):
    dice, archive, refused = random.Random(1), tmp_path / "a.npz", 0
    x, y = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) % 2
    np.savez(archive, x_train=x, y_train=y, x_test=x, y_test=y)
    with zipfile.ZipFile(archive) as opened:
        members = {name: opened.read(name) for name in opened.namelist()}
    for kind in ("train/a", "train/b", "test/a"):
        (tmp_path / kind).mkdir(parents=True)
        Image.fromarray(x.astype("f4")).save(image := tmp_path / kind / "1.tif")
    sound, pixels = archive.read_bytes(), image.read_bytes()

    def as_a_zip():
        archive.write_bytes(damaged(sound, dice))
        return archive

    def as_an_array():
        with zipfile.ZipFile(archive, "w") as opened:
            for name, content in members.items():
                opened.writestr(name, damaged(content, dice) if name == "x_test.npy" else content)
        return archive

    def as_an_image():
        image.write_bytes(damaged(pixels, dice))
        return tmp_path

    for harm in [as_a_zip, as_an_array, as_an_image] * 150:
        try:
            _, test = open_dataset(TrainSettings(dataset=str(harm()))).standardised()
            assert np.isfinite(test).all()
        except InputError:
            refused += 1
    assert 200 < refused < 450


def test_a_folder_that_links_to_itself_is_not_read_over_and_over(tmp_path):
    for kind in "ab":
        (tmp_path / kind).mkdir()
        Image.new("L", (2, 2)).save(tmp_path / kind / "1.png")
    (tmp_path / "a/again").symlink_to(tmp_path / "a")
    with pytest.raises(InputError, match="again links to a folder that holds it"):
        opened(tmp_path)
