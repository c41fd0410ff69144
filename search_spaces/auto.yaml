# What `san-search run --data FILE` searches: learners and features together, ending in a blend of the best few.
method: ridge
preset: best
trials: 18
settings: {blend: 4, pretrained: none, members: 1}
space:
  method:            {choices: [ridge, linear, san]}
  ngrams:            {choices: [0, 1, 2]}
  characters:        {choices: [0, 5], when: {method: ridge}}
  weighting:         {choices: [cosine, bayes]}
  pretrained:        {choices: [none, auto, auto-second]}
  pretrained_weight: {low: 0.5, high: 4, log: true}
  pretrained_layers: {choices: [last, inner], when: {method: ridge}}
  domain_weight:     {choices: [0, 0.3, 1, 4]}
  pair_weight:       {choices: [0.3, 1, 3]}
  kernel_gamma:      {choices: [0, 0.2, 0.5, 1], when: {method: ridge}}
  inverse_penalty:   {low: 1, high: 100, log: true, when: {method: linear}}
  lambda_adv:        {low: 1e-5, high: 1, log: true, when: {method: san}}
  gamma:             {low: 0.5, high: 1.0, when: {method: san}}
  lambda_rplr:       {low: 0.01, high: 30, log: true, when: {method: san}}
  sigma_init:        {low: 1e-3, high: 1, log: true, when: {method: san}}
  # The sampler never fine-tunes an encoder. One entry of the start list does, if there is time.
  tuned_layers:      {choices: [0]}
  # With one choice, these are fixed for the trials that meet the condition. Embedding unlabeled texts is costly.
  discriminator_norm: {choices: [pooled], when: {method: san}}
  unlabeled_rows:    {choices: [skip], when: {method: [linear, san], pretrained: [auto, auto-second]}}
# After the defaults, which are ridge on words, these are tried in turn. The cheapest come first, but for the
# fine-tuning, which starts early so that the others run beside it.
start:
  - {characters: 5, pretrained: auto, pretrained_weight: 1.5, domain_weight: 1}
  - {method: plain, pretrained: auto, tuned_layers: auto, domain_weight: 1}
  - {ngrams: 0, pretrained: auto, pretrained_layers: inner, domain_weight: 0.3, pair_weight: 3}
  - {ngrams: 1, characters: 5, domain_weight: 1, pair_weight: 3}
  - {characters: 5, pretrained: auto, pretrained_layers: inner, pretrained_weight: 1.5, pair_weight: 3}
  - {ngrams: 0, pretrained: auto, pair_weight: 0.3}
  - {characters: 5, pretrained: auto, pretrained_layers: inner, pretrained_weight: 0.6, domain_weight: 4}
  - {characters: 5, pretrained: auto-second, pretrained_layers: inner, pretrained_weight: 1.5, domain_weight: 0.3, pair_weight: 3}
  - {ngrams: 0, pretrained: auto-second, pair_weight: 3}
  - {weighting: bayes}
  - {method: linear, weighting: cosine, pretrained: auto, inverse_penalty: 10, domain_weight: 0.3}
  - {method: san, pretrained: auto, domain_weight: 0.3}
