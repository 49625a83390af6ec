accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 17
log_interval: 100
loss_dict:
  acc: 0.8226899
  loss: 21.19996
lrs:
- 0.000680398
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 12:39:28
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 21600
tag: epoch_17
