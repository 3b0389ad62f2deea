about:
  category: appearance
  idea: A tiny convolutional network proposes 20x20 windows in steps of four pixels.
    Two larger ones verify the survivors, correct their boxes and place five landmarks.
  paper: After Vaillant et al. 1994, Rowley et al. 1998, Li et al. 2015 and Zhang
    et al. 2016
  trained_on: [caltech_webfaces, mtfl, wider_sample, scenery]
cache: null
calibration_megapixels: 0.03
detector:
  class: fdtrain.engine.scanner.WindowDetector
  even_odds: 5.0
  pad: 6
  pyramid_step: 1.4142
  stages:
  - box: [0.76, 0.98, 0, 0]
    class: fdtrain.engine.stage.Stage
    merge: {class: fdtrain.engine.merge.Merge, evidence: max, iou: 0.5, overlap: null}
    normalise: none
    scorer:
      class: fdtrain.models.convnet.ConvNet
      layers:
      - [4, 8, 4]
      - [4, 4, 1]
      predicts: [box]
  - box: [0.62, 0.8, 0, 0]
    class: fdtrain.engine.stage.Stage
    merge: {class: fdtrain.engine.merge.Merge, evidence: max, iou: 0.45, overlap: null}
    normalise: none
    scorer:
      class: fdtrain.models.convnet.ConvNet
      layers:
      - [4, 4, 4]
      - [4, 6, 1]
      predicts: [box]
      standardise: true
    window: [24, 24]
  - box: [0.54, 0.7, 0, 0]
    carry: 0.3
    class: fdtrain.engine.stage.Stage
    merge: {class: fdtrain.engine.merge.Merge, evidence: max, iou: 0.35, overlap: 0.5}
    normalise: none
    scorer:
      class: fdtrain.models.convnet.ConvNet
      layers:
      - [4, 8, 8]
      - [4, 5, 1]
      predicts: [box, landmarks]
      standardise: true
    window: [40, 40]
  stride: 4
device: cpu
embedded: []
faces:
  boxed_share: 0.33
  cut_off: 0.06
  degraded: 0.5
  least_size: 15
  light: 0.85
  mirror: true
  misplaced: 0.0
  misplaced_by: [0.5, 0.9]
  most: 30000
  roll: 25
  shift: 0.03
  soft: 0.2
  turn: [0, 1]
  upright: false
  zoom: 1.1
floor: {alarms_per_million: 100.0, fixed: null, recall: 0.98}
init: null
lessons:
- faces: {light: 1.1, shift: 0.12, soft: 0.1, zoom: 1.2}
  floor: {alarms_per_million: 11000, recall: 0.999}
  mining: {count: 30, megapixels: 0.1, per_photo: 200, pool: 300000, start: 60}
  rounds: 2
  rule: {batch: 32, box_weight: 0.7, half: false, least_steps: 700, lr: 0.012, steps: 150,
    weight_decay: 0.02}
  stage: 0
- faces: {misplaced: 0.03, shift: 0.13, zoom: 1.22}
  floor: {alarms_per_million: 650, recall: 0.999}
  mining: {count: 30, megapixels: 0.1, per_photo: 200, pool: 300000, start: 60}
  rounds: 2
  rule: {least_steps: 700, lr: 0.008, steps: 150}
  stage: 1
- faces: {misplaced: 0.06, shift: 0.09, zoom: 1.17}
  floor: {alarms_per_million: 80, recall: 0.999}
  mining: {count: 30, margin: 2, megapixels: 0.1, pool: 200000, slack: 1.0, start: 60}
  rounds: 2
  rule: {landmarks_weight: 5, least_steps: 300, lr: 0.005, steps: 150, weight_decay: 0.07}
  stage: 2
member: null
mining: {alone: false, count: 30, floor: null, hard: true, margin: 1, megapixels: 0.1,
  passes: 2, per_photo: 100, pool: 300000, slack: 0.0, start: 60, stride: null}
name: cascade
recipe: null
rounds: 2
rule: {batch: 32, class: fdtrain.training.rules.backprop.Backprop, half: false, steps: 150,
  views: 40, weight_decay: 0.05}
seed: 0
stage: 0
trainer: {}
validation_megapixels: 0.03
