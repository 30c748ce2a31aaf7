"""Keras: EarlyStopping watches the macro F1 of the whole validation set."""

import os

os.environ.setdefault("KERAS_BACKEND", "jax")

import keras
import numpy as np

from streammetrics import ConfusionAccumulator
from streammetrics.integrations.keras import MetricsCallback

keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
x = rng.normal(size=(3001, 8)).astype(np.float32)
y = (x[:, :3] + rng.normal(scale=0.5, size=(3001, 3))).argmax(1)

model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(3, "softmax")])
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")

metrics = MetricsCallback(ConfusionAccumulator(), (x[2000:], y[2000:]))
stop = keras.callbacks.EarlyStopping("val_macro_f1", mode="max", restore_best_weights=True)
# The callback that writes the logs comes before those that read them.
history = model.fit(x[:2000], y[:2000], epochs=20, verbose=0, callbacks=[metrics, stop]).history

print("macro F1 by epoch:", *(f"{value:.3f}" for value in history["val_macro_f1"]))
print(metrics.evaluate(model).report())
