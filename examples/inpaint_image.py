"""Fills in an image from 30% of its pixels, by learning a dictionary of overlapping patches.

The patches' positions are the covariates, so each dictionary element is used near one part of the image.
Give a file name to save a picture of the images and the dictionary, in PGM format.
"""

import os
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from levy_client import Client

IMAGE_SIZE, PATCH_SIZE, OBSERVED_FRACTION = 48, 6, 0.3


def make_image():
    """Return four quadrants of stripes in different directions, on a gradient, with values from 0 to 1."""
    rows, columns = np.indices((IMAGE_SIZE, IMAGE_SIZE))
    angles = np.pi / 4 * (2 * (rows < IMAGE_SIZE / 2) + (columns < IMAGE_SIZE / 2))
    stripes = np.sin(1.3 * (rows * np.cos(angles) + columns * np.sin(angles)))
    return 0.35 + 0.3 * stripes + 0.3 * columns / IMAGE_SIZE


def inpaint_image(levy, damaged, *, uses_positions):
    """Return the image with each NaN replaced by its mean over the patches that contain it, and the dictionary."""
    pixel_indices = sliding_window_view(np.arange(damaged.size).reshape(damaged.shape), (PATCH_SIZE, PATCH_SIZE))
    pixel_indices = pixel_indices.reshape(-1, PATCH_SIZE**2)
    data = {"matrix": damaged.ravel()[pixel_indices]}
    if uses_positions:
        data["covariates"] = np.column_stack(np.divmod(pixel_indices[:, 0], damaged.shape[1]))
    fit = levy.factorization(data=data, max_factors=32, seed=1)
    imputed = fit["imputed"]
    pixels = pixel_indices[imputed["row"], imputed["column"]]
    weights = (imputed["high"] - imputed["low"]) ** -2
    sums, totals = (np.bincount(pixels, terms, damaged.size) for terms in (weights * imputed["estimate"], weights))
    means = (sums / np.maximum(totals, 1e-300)).reshape(damaged.shape)
    return np.where(np.isnan(damaged), means, damaged), fit["loadings"].reshape(-1, PATCH_SIZE, PATCH_SIZE)


def compute_psnr(restored, image):
    return -10 * np.log10(np.mean((restored.clip(0, 1) - image) ** 2))


def remove_pixels(image):
    return np.where(np.random.default_rng(1).random(image.shape) < OBSERVED_FRACTION, image, np.nan)


def save_picture(path, images, dictionary):
    """Write the images side by side, and then the dictionary as a grid of patches."""
    cell_count = IMAGE_SIZE // (PATCH_SIZE + 2)
    grid = np.ones((IMAGE_SIZE, IMAGE_SIZE))
    for index, element in enumerate(dictionary[: cell_count**2]):
        top, left = (PATCH_SIZE + 2) * np.array(divmod(index, cell_count)) + 1
        grid[top : top + PATCH_SIZE, left : left + PATCH_SIZE] = 0.5 + element / (2 * np.abs(element).max())
    pixels = (255 * np.nan_to_num(np.hstack([*images, grid])).clip(0, 1)).astype(np.uint8).repeat(5, 0).repeat(5, 1)
    Path(path).write_bytes(b"P5 %d %d 255\n" % pixels.shape[::-1] + pixels.tobytes())


if __name__ == "__main__":
    image = make_image()
    damaged = remove_pixels(image)
    with Client(os.environ.get("LEVY_URL")) as levy:
        for uses_positions, prior in (False, "beta process"), (True, "kernel beta process"):
            restored, dictionary = inpaint_image(levy, damaged, uses_positions=uses_positions)
            print(f"{prior}: {len(dictionary)} dictionary elements, PSNR {compute_psnr(restored, image):.1f} dB")
    print("The first dictionary elements:")
    elements = dictionary[:8] / np.abs(dictionary[:8]).max(axis=(1, 2), keepdims=True)
    for patch_rows in elements.transpose(1, 0, 2):
        print("   ".join("".join(" .:+#@"[int(2.99 * (1 + value))] * 2 for value in row) for row in patch_rows))
    if len(sys.argv) > 1:
        save_picture(sys.argv[1], [image, damaged, restored], dictionary)
