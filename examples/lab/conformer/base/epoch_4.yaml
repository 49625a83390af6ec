accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 12
  output_size: 256
epoch: 4
log_interval: 100
loss_dict:
  acc: 0.7888299
  loss: 26.28863
lrs:
- 0.00129089
max_epoch: 20
model_dir: conformer/base
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 10:11:12
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 6000
tag: epoch_4
