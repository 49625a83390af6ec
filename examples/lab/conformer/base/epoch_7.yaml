accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 7
log_interval: 100
loss_dict:
  acc: 0.8125535
  loss: 22.87464
lrs:
- 0.00102057
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 10:45:16
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 9600
tag: epoch_7
