# Amazon reviews as counts: four domains.
data: amazon
trials: 40
space:
  lambda_adv:  {low: 1e-5, high: 10, log: true}
  gamma:       {low: 0.5, high: 1.0}
  lambda_rplr: {low: 1e-5, high: 10, log: true}
  sigma_init:  {low: 1e-3, high: 1, log: true}
  # With the papers' batch norm, `domain`, the discriminator stays at chance and its weight changes little.
  discriminator_norm: {choices: [domain, pooled]}
# SAN's own settings from the first entry of the space `default`, which did best on four other corpora.
start:
  - {lambda_adv: 7e-5, gamma: 0.7, lambda_rplr: 3, sigma_init: 0.0014, discriminator_norm: pooled}

# Values that were tuned on this corpus's dev rows, by method and preset. They apply whenever `amazon` is the data,
# with any space or none, and never to other data.
tuned:
  san:
    # Narrow and slow to learn, which suits two balanced classes and fails on many, or on a rare one.
    best:
      members: 4
      linear_share: 0.0
      classifier_norm: domain
      first_hidden: 64
      second_hidden: 64
      shared_size: 64
      private_size: 32
      dropout: 0.4
      input_dropout: 0.4
      sigma_init: 0.127
      lambda_rplr: 3.0
      learning_rate: 0.001
      batch_size: 32
      warmup_epochs: 4
      rplr_epochs: 10
