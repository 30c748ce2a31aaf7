"""Segmentation: IoU per class and mean IoU from (N, C, H, W) logits, with unlabelled pixels."""

import torch

from streammetrics import ConfusionAccumulator

CLASSES = ["road", "car", "sky"]
UNLABELLED = 255


def batch():
    images = torch.randn(4, 3, 64, 64)
    masks = (images + torch.randn_like(images) / 3).argmax(1)
    masks[:, :4] = UNLABELLED
    return images, masks


torch.manual_seed(0)
model = torch.nn.Conv2d(3, len(CLASSES), kernel_size=1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
for _ in range(20):
    images, masks = batch()
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), masks, ignore_index=UNLABELLED).backward()
    optimizer.step()

pixels = ConfusionAccumulator(class_axis=1, ignore=UNLABELLED)
with torch.no_grad():
    for _ in range(10):
        images, masks = batch()
        pixels.update(masks, model(images))  # on a GPU, only the argmax leaves the device

result = pixels.compute()
for index, name in enumerate(CLASSES):
    print(f"{name:5} IoU {result[index].jaccard:.3f}")
print(f"mean  IoU {result.macro.jaccard:.3f} over {result.n:,} labelled pixels")
