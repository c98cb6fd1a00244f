<?xml version="1.0" encoding="UTF-8"?>
<!-- Many of these files are zip archives, and some are tars or named like one. None is declared a sub-class of
     either, and the weights and priorities are above theirs, so that an archive manager does not win. -->
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-pytorch">
    <comment>PyTorch checkpoint</comment>
    <icon name="ckptview"/>
    <glob pattern="*.pt" weight="60"/>
    <glob pattern="*.pth" weight="60"/>
    <glob pattern="*.ptl" weight="60"/>
    <glob pattern="*.pt.tar" weight="60"/>
    <glob pattern="*.pth.tar" weight="60"/>
    <glob pattern="pytorch_model*.bin" weight="60"/>
    <magic priority="70">
      <!-- A zip whose first entry is NAME/data.pkl. -->
      <match type="string" offset="0" value="PK\003\004">
        <match type="string" offset="31:285" value="/data.pkl"/>
      </match>
      <!-- The legacy format's pickled magic number. -->
      <match type="string" offset="2:11" value="\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"/>
    </magic>
  </mime-type>
  <!-- Python's own .pth files are text. With two types for one pattern, the content decides. -->
  <mime-type type="text/x-python-path-configuration">
    <comment>Python path configuration</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.pth" weight="60"/>
  </mime-type>
  <mime-type type="application/x-pytorch-export">
    <comment>PyTorch exported program</comment>
    <icon name="ckptview"/>
    <glob pattern="*.pt2" weight="60"/>
  </mime-type>
  <!-- Lightning, MindSpore and others share this extension. -->
  <mime-type type="application/x-ml-checkpoint">
    <comment>Machine-learning checkpoint</comment>
    <icon name="ckptview"/>
    <glob pattern="*.ckpt" weight="60"/>
  </mime-type>
  <mime-type type="application/x-safetensors">
    <comment>safetensors weights</comment>
    <icon name="ckptview"/>
    <glob pattern="*.safetensors" weight="60"/>
  </mime-type>
  <mime-type type="application/x-onnx">
    <comment>ONNX model</comment>
    <icon name="ckptview"/>
    <glob pattern="*.onnx" weight="60"/>
  </mime-type>
  <mime-type type="application/x-gguf">
    <comment>GGUF model</comment>
    <icon name="ckptview"/>
    <glob pattern="*.gguf" weight="60"/>
    <magic priority="70">
      <match type="string" offset="0" value="GGUF\002\000\000\000"/>
      <match type="string" offset="0" value="GGUF\003\000\000\000"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-keras-model">
    <comment>Keras model</comment>
    <icon name="ckptview"/>
    <glob pattern="*.keras" weight="60"/>
  </mime-type>
  <!-- HDF5, msgpack and tar files in general belong to other programs. -->
  <mime-type type="application/x-keras-weights">
    <comment>Keras weights</comment>
    <icon name="ckptview"/>
    <glob pattern="*.weights.h5" weight="60"/>
    <glob pattern="tf_model.h5" weight="60"/>
  </mime-type>
  <mime-type type="application/x-tensorflow-checkpoint">
    <comment>TensorFlow checkpoint</comment>
    <icon name="ckptview"/>
    <glob pattern="*.ckpt.index" weight="60"/>
    <glob pattern="*.ckpt-*.index" weight="60"/>
    <glob pattern="ckpt-*.index" weight="60"/>
    <glob pattern="variables.index" weight="60"/>
    <glob pattern="*.data-?????-of-?????" weight="60"/>
  </mime-type>
  <mime-type type="application/x-flax-checkpoint">
    <comment>Flax checkpoint</comment>
    <icon name="ckptview"/>
    <glob pattern="flax_model*.msgpack" weight="60"/>
    <glob pattern="*.flax" weight="60"/>
  </mime-type>
  <mime-type type="application/x-nemo-model">
    <comment>NeMo model</comment>
    <icon name="ckptview"/>
    <glob pattern="*.nemo" weight="60"/>
  </mime-type>
  <mime-type type="application/x-joblib">
    <comment>joblib file</comment>
    <icon name="ckptview"/>
    <glob pattern="*.joblib" weight="60"/>
  </mime-type>
  <mime-type type="application/x-numpy-array">
    <comment>NumPy array</comment>
    <icon name="ckptview"/>
    <glob pattern="*.npy" weight="60"/>
    <magic priority="70">
      <match type="string" offset="0" value="\x93NUMPY"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-numpy-archive">
    <comment>NumPy archive of arrays</comment>
    <icon name="ckptview"/>
    <glob pattern="*.npz" weight="60"/>
  </mime-type>
</mime-info>
