accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 8
log_interval: 100
loss_dict:
  acc: 0.8183822
  loss: 21.93963
lrs:
- 0.000962206
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 10:56:45
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 10800
tag: epoch_8
