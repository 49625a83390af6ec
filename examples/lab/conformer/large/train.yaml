accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
log_interval: 100
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
