# For your own data: give it with --data. The learning rate and the dropout matter also
# where there is one domain or no unlabeled row.
trials: 24
space:
  lambda_adv:    {low: 1e-5, high: 10, log: true}
  gamma:         {low: 0.5, high: 1.0}
  lambda_rplr:   {low: 1e-5, high: 10, log: true}
  sigma_init:    {low: 1e-3, high: 1, log: true}
  learning_rate: {low: 3e-4, high: 1e-2, log: true}
  dropout:       {low: 0.1, high: 0.7}
  # With the papers' batch norm, `domain`, the discriminator stays at chance and its weight changes little.
  discriminator_norm: {choices: [domain, pooled]}
