"""The devices to test on. CUDA is an extra case where there is one, so that nothing skips."""

import torch

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
