about:
  paper: Rowley, Baluja and Kanade, "Neural Network-Based Face Detection", PAMI 1998
  category: appearance
  idea: >-
    A 30x30 network that tolerates off-centre faces crosses the image in coarse steps, and says where each candidate lies.
    The 20x20 networks then verify only those places.
  trained_on: [caltech_webfaces, mtfl, wider_sample, scenery]
seed: 0
detector:
  class: fdtrain.engine.scanner.WindowDetector
  pyramid_step: 1.2
  stride: 6 # the paper's is 10
  pad: 8
  even_odds: 100.0
  stages:
    - class: fdtrain.engine.stage.Stage
      scorer: {class: fdtrain.models.locator.Locator, window: [30, 30], hidden: [64, 48]}
      window: [30, 30]
      normalise: plane
      box: [0.6, 0.78, 0, 0]
    # One network looks once at each candidate.
    - class: fdtrain.engine.stage.Stage
      scorer: {class: fdtrain.models.rowley.RowleyNet, copies: 4}
      normalise: equalise
      box: [0.82, 1.07, 0, -0.01]
      merge: {class: fdtrain.engine.merge.Merge, iou: 0.6, evidence: max, overlap: null}
    # Two more look all around those that are left, and both must agree.
    - class: fdtrain.engine.stage.Stage
      scorer:
        class: fdtrain.engine.ensemble.FilterEnsemble
        members:
          - {class: fdtrain.models.rowley.RowleyNet, copies: 6}
          - {class: fdtrain.models.rowley.RowleyNet, copies: 6}
      normalise: equalise
      box: [0.82, 1.07, 0, -0.01]
      shifts: [-1, 0, 1]
      zooms: [0.92, 1.08]
      merge:
        class: fdtrain.engine.merge.Merge
        iou: 0.5
        overlap: 0.4
        arbiter: {class: fdtrain.engine.ensemble.Vote, needed: 2}
rounds: 5
rule: {class: fdtrain.training.rules.backprop.Backprop, steps: 3300, batch: 768, lr: 0.02, weight_decay: 0.02}
faces: {turn: [0, 0.15], degraded: 0.4, roll: 12.0}
mining: {start: 60000, count: 25000, per_photo: 100, megapixels: 150, stride: null}
floor: {recall: 0.98, alarms_per_million: 6000}
validation_megapixels: 8
calibration_megapixels: 30
lessons:
  - stage: 0
    rounds: 3
    rule: {steps: 5000, batch: 512, lr: 0.003, weight_decay: 0.05, box_weight: 5.0}
    faces: {shift: 0.15, zoom: 1.12}
    mining: {start: 120000, count: 60000, per_photo: 120, megapixels: 160}
    floor: {recall: 0.995, alarms_per_million: 50000}
  - stage: 1
    rounds: 2
    rule: {steps: 4000}
    faces: {shift: 0.06, zoom: 1.13}
    mining: {start: 200000, per_photo: 200, megapixels: 200}
    floor: {recall: 0.995, alarms_per_million: 4000}
  - {stage: 2, member: 0}
  - {stage: 2, member: 1}
embedded:
  - rounds=2
  - "rule={batch: 250, steps: 300}"
  - "mining={start: 4000, count: 3000, megapixels: 6}"
  - validation_megapixels=1
  - calibration_megapixels=3
