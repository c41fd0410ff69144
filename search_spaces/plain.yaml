# The plain head on weighted words. The space `finetune` puts it on a fine-tuned encoder. Give the data with --data.
method: plain
space:
  learning_rate: {low: 3e-3, high: 0.1, log: true}
  weight_decay:  {low: 1e-4, high: 0.3, log: true}
  dropout:       {low: 0.0, high: 0.7}
