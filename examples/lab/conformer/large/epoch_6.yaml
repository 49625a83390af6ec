accum_grad: 1
encoder: conformer
encoder_conf:
  num_blocks: 18
  output_size: 256
epoch: 6
log_interval: 100
loss_dict:
  acc: 0.8288797
  loss: 20.72627
lrs:
- 0.00109102
max_epoch: 20
model_dir: conformer/large
optim: adam
optim_conf:
  lr: 0.002
save_time: 02/03/2026 16:11:31
scheduler: warmuplr
scheduler_conf:
  warmup_steps: 2500
step: 8400
tag: epoch_6
