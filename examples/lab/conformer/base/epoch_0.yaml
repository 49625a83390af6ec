accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 0
log_interval: 100
loss_dict:
  acc: 0.5557038
  loss: 64.55483
lrs:
- 0.0009608
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 09:25:30
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 1200
tag: epoch_0
