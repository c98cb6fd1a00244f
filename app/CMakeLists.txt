find_package(CLI11 REQUIRED)

add_executable(ckptview-cli)
ckptview_add_folders(ckptview-cli cli)
target_link_libraries(ckptview-cli PRIVATE ckptview_core CLI11::CLI11)
