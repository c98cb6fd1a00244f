<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.ckptview.ckptview</id>
  <name>ckptview</name>
  <summary>See what is in a machine-learning checkpoint</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>
      Opens PyTorch, safetensors, Keras, TensorFlow, JAX, MindSpore, ONNX, GGUF and NumPy files without
      Python, and without running any code from them.
    </p>
    <ul>
      <li>Parameters by module, data types and memory needs</li>
      <li>The optimizer, scheduler and loss scale that training would resume with</li>
      <li>Non-finite values, damage and unsafe pickles</li>
      <li>What changed between two checkpoints, and where a run went wrong</li>
      <li>Training runs side by side: their curves, settings and weights</li>
    </ul>
  </description>
  <launchable type="desktop-id">ckptview.desktop</launchable>
  <provides>
    <binary>ckptview</binary>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
