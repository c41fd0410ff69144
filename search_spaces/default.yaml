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
# Of 40 random points, these did best on the dev rows of four corpora. benchmarks/regret/recorded has the curves.
start:
  - {lambda_adv: 7e-5, gamma: 0.7, lambda_rplr: 3, sigma_init: 0.0014, learning_rate: 0.005, dropout: 0.35,
     discriminator_norm: pooled}
  - {lambda_adv: 1.5e-5, gamma: 0.56, lambda_rplr: 0.1, sigma_init: 0.09, learning_rate: 0.0026, dropout: 0.33}
