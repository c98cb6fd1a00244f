find_package(CLI11 REQUIRED)

if(WIN32)
    enable_language(RC)
    configure_file(${PROJECT_SOURCE_DIR}/packaging/windows/ckptview.rc.in ckptview.rc @ONLY)
    set(description ${CMAKE_CURRENT_BINARY_DIR}/ckptview.rc)
endif()

add_executable(ckptview-cli ${description})
ckptview_add_folders(ckptview-cli cli)
target_link_libraries(ckptview-cli PRIVATE ckptview_core CLI11::CLI11)

if(CKPTVIEW_WINDOW)
    add_executable(ckptview WIN32 MACOSX_BUNDLE window/main.cpp ${description})
    target_link_libraries(ckptview PRIVATE ckptview_ui)
    if(APPLE)
        include(${PROJECT_SOURCE_DIR}/packaging/macos/bundle.cmake)
    endif()
endif()
