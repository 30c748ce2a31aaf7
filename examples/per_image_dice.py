"""Dice for each image of a segmentation. The lesions are made up, from a fixed seed."""

import numpy as np

from streammetrics import ConfusionAccumulator, Grouped

DICE = "f1_1"  # Dice is the F1 of the lesion's class

rng = np.random.default_rng(0)
y, x = np.mgrid[-32:32, -32:32]


def batch(images=8):
    """Masks of shape (images, 64, 64). Each predicted disc is a few pixels off the true one."""
    radius = rng.choice([0, 3, 6, 12, 24], (images, 1, 1))
    dx, dy = rng.normal(0, 1.5, (2, images, 1, 1))
    return np.hypot(x, y) < radius, np.hypot(x - dx, y - dy) < radius


per_image = Grouped(ConfusionAccumulator(labels=[0, 1]), key="image")
for first in range(0, 40, 8):
    masks, predicted = batch()
    names = [f"scan-{number:02}" for number in range(first, first + len(masks))]
    per_image.update(masks, predicted, image=names)  # one key covers all of an image's pixels

result = per_image.compute()
empty = np.count_nonzero(np.isnan(result.column(DICE)))
print(f"{len(result)} images; {empty} have no lesion, true or predicted, and so no Dice")
print(f"Dice of all pixels pooled  {result.overall[1].f1:.3f}")
print(f"mean Dice per image        {result.mean(DICE):.3f}")

worst = result.worst(DICE)
lesion = result[worst][1]
print(f"The worst is {worst}, at {lesion.f1:.3f}, with a lesion of {lesion.support} pixels")
