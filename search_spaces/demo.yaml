# A small synthetic corpus, to see everything work without a download.
data: demo
trials: 16
space:
  lambda_adv:  {low: 1e-5, high: 10, log: true}
  gamma:       {low: 0.5, high: 1.0}
  lambda_rplr: {low: 1e-5, high: 10, log: true}
  sigma_init:  {low: 1e-3, high: 1, log: true}
  # With the papers' batch norm, `domain`, the discriminator stays at chance and its weight changes little.
  discriminator_norm: {choices: [domain, pooled]}

# Values that were tuned on this corpus's dev rows, by method and preset. They apply whenever `demo` is the data,
# with any space or none, and never to other data. `custom` stands for any method of your own.
tuned:
  san: &single_words
    # Its words are shuffled, and Bayes weights would mute the rare ones that pseudo-labels are there to teach.
    fast: {ngrams: 1, weighting: tfidf}
  man-nll: *single_words
  man-l2: *single_words
  mt-dnn: *single_words
  custom: *single_words
