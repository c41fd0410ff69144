# Give the data with --data. The budget and the ranges of the learning rate and the dropout
# are those of SAN in the space `default`.
method: man-nll
trials: 24
space:
  lambda_adv: {low: 1e-5, high: 10, log: true}
  learning_rate: {low: 3e-4, high: 1e-2, log: true}
  dropout: {low: 0.1, high: 0.7}
  # With the papers' batch norm, `domain`, the discriminator stays at chance and its weight changes little.
  discriminator_norm: {choices: [domain, pooled]}
