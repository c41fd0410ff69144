# FDU-MTL: sixteen domains of text. With --preset paper it trains the CNN.
data: fdu-mtl
trials: 24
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

# Values that were tuned on this corpus's dev rows, by method and preset; those under `paper` are the papers' own for
# it. They apply whenever `fdu-mtl` is the data, with any space or none, and never to other data. `custom` stands for
# any method of your own.
tuned:
  san:
    paper: {encoder: cnn, max_features: 200000}
    fast:
      ngrams: 3
      max_features: 500000
      input_dropout: 0.85
      dropout: 0.3
      batch_size: 64
      unlabeled_batch_size: 128
      learning_rate: 0.002
      rplr_start: continue
    best:
      members: 2
      ngrams: 3
      max_features: 500000
      first_hidden: 32
      second_hidden: 64
      shared_size: 64
      private_size: 32
      input_dropout: 0.85
      dropout: 0.3
      sigma_init: 0.127
      lambda_rplr: 0.0
      batch_size: 64
      unlabeled_batch_size: 128
      learning_rate: 0.002
      warmup_epochs: 4
      rplr_epochs: 4
  man-nll: &man
    paper: {encoder: cnn, max_features: 200000}
    # Sixteen private tables of half a million rows would take a step ten times as long, so MAN keeps fewer terms.
    fast: {ngrams: 3, input_dropout: 0.7, dropout: 0.3, batch_size: 64, learning_rate: 0.002}
  man-l2: *man
  mt-dnn:
    fast: &many_terms {ngrams: 3, max_features: 500000, input_dropout: 0.85, dropout: 0.3, batch_size: 64}
  custom:
    paper: {max_features: 200000}
    fast: *many_terms
  lstm: &recurrent
    fast: {epochs: 8}
  fs-mtl: *recurrent
  sp-mtl: *recurrent
  asp-mtl: *recurrent
  ups-mtl-plus: *recurrent
  ups-mtl:
    # Its loss holds its answers on dev still, so dev cannot tell when it overfits. It stops where SP-MTL is at its best.
    fast: {epochs: 4}
