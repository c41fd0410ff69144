trainable: function:train
metric: accuracy
mode: max
settings: {epochs: 5, alpha: 0.0001}
space:
  alpha: {low: 1e-6, high: 0.1, log: true}
