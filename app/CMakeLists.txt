find_package(CLI11 REQUIRED)

add_executable(ckptview-cli)
ckptview_add_folders(ckptview-cli cli)
target_link_libraries(ckptview-cli PRIVATE ckptview_core CLI11::CLI11)

if(CKPTVIEW_WINDOW)
    add_executable(ckptview window/main.cpp)
    target_link_libraries(ckptview PRIVATE ckptview_ui)
endif()
