accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 17
log_interval: 100
loss_dict:
  acc: 0.8409495
  loss: 19.09735
lrs:
- 0.000680382
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 19:51:12
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 21601
tag: epoch_17
