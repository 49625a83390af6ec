accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 5
log_interval: 100
loss_dict:
  acc: 0.8022527
  loss: 24.21368
lrs:
- 0.00117843
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 10:22:38
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 7200
tag: epoch_5
