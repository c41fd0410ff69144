trainable: tune_function:train
metric: loss
mode: min
space:
  lr: {low: 0.001, high: 1.0, log: true}
