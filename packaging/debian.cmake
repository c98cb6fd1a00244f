# Two Debian packages, by CPack: ckptview (the window) and ckptview-cli (no Qt).
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT
    "Ckptview maintainers <maintainers@users.noreply.ckptview.example>")
set(CPACK_STRIP_FILES ON)
# Staging under DESTDIR tells register_desktop.cmake to leave the registering to dpkg's triggers.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
# Unless this is empty, CPack makes it the first line of both descriptions.
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")

set(CPACK_DEB_COMPONENT_INSTALL ON)
# Said outright, since CPack would take a build without the window for one without components.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_CLI_PACKAGE_NAME ckptview-cli)
# It is loaded only when it is needed, so dpkg-shlibdeps cannot see it.
set(curl_packages "libcurl4 | libcurl4t64, ca-certificates")
set(CPACK_DEBIAN_CLI_PACKAGE_DEPENDS "${curl_packages}")
set(CPACK_DEBIAN_CLI_DESCRIPTION "inspect, compare and convert machine-learning checkpoints
Reads PyTorch, safetensors, Keras, TensorFlow, JAX, MindSpore, ONNX, GGUF and
NumPy files without Python, and without running any code from them. Reports are
text, JSON or CSV.

This package holds the command line, which needs no Qt and no display.")

set(CPACK_DEBIAN_WINDOW_PACKAGE_NAME ckptview)
# What dpkg-shlibdeps cannot see: a font, and the triggers behind a double-click.
set(CPACK_DEBIAN_WINDOW_PACKAGE_DEPENDS
    "${curl_packages}, fonts-dejavu-core, desktop-file-utils, shared-mime-info, hicolor-icon-theme")
# Outside the large desktops, xdg-open knows our types only through libfile-mimeinfo-perl.
set(CPACK_DEBIAN_WINDOW_PACKAGE_RECOMMENDS "ckptview-cli, fonts-inter, qt6-wayland, libfile-mimeinfo-perl")
set(CPACK_DEBIAN_WINDOW_DESCRIPTION "desktop browser for machine-learning checkpoints
Shows the tensors, training state and faults of PyTorch, safetensors, Keras,
TensorFlow, JAX, MindSpore, ONNX, GGUF and NumPy files, and compares two of
them. It sets training runs side by side and finds where one went wrong. It
needs no Python, and runs no code from a file.

This package holds the window, its file associations and two sample runs.")

include(CPack)
