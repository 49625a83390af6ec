accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 0
log_interval: 100
loss_dict:
  acc: 0.5660144
  loss: 62.60005
lrs:
- 0.0009608
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 14:30:57
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 1200
tag: epoch_0
