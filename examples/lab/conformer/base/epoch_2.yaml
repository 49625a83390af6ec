accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 2
log_interval: 100
loss_dict:
  acc: 0.739074
  loss: 33.34954
lrs:
- 0.00166644
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 09:48:18
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 3600
tag: epoch_2
