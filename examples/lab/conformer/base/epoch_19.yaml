accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 19
log_interval: 100
loss_dict:
  acc: 0.821299
  loss: 21.65398
lrs:
- 0.000645484
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 13:02:19
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 24000
tag: epoch_19
