model:
  name: wav2vec2_asr_300m
dataset:
  name: fieldwork_speech
  train_split: train
  valid_split: dev
optimizer:
  name: adamw
  config:
    lr: 1.0e-05
    weight_decay: 0.01
regime:
  num_steps: 12000
  score_metric: wer
  checkpoint_every_n_steps: 1000
common:
  seed: 1
