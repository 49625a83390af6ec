accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 16
log_interval: 100
loss_dict:
  acc: 0.8271218
  loss: 20.84643
lrs:
- 0.000700123
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 12:28:03
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 20400
tag: epoch_16
