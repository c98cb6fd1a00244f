# Installs a program with its manual page and completion, as part of `component`.
function(ckptview_install_program program component)
    install(TARGETS ${program} COMPONENT ${component} BUNDLE DESTINATION . COMPONENT ${component})
    install(FILES ${program}.bash RENAME ${program}
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT ${component})
    if(NOT CMAKE_CROSSCOMPILING AND NOT WIN32)
        set(manual ${CMAKE_CURRENT_BINARY_DIR}/${program}.1.gz)
        add_custom_command(OUTPUT ${manual} DEPENDS ${program} ${program}.1.in make_manual
            COMMAND ${CMAKE_COMMAND} -E env QT_QPA_PLATFORM=offscreen QT_LOGGING_RULES=default.warning=false
                ./make_manual $<TARGET_FILE:${program}> ${program}.1.in ${manual}
            WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
        add_custom_target(${program}-manual ALL DEPENDS ${manual})
        add_dependencies(programs ${program}-manual)
        install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT ${component})
    endif()

    set(documents ${CMAKE_INSTALL_DATADIR}/doc/${program})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright DESTINATION ${documents} COMPONENT ${component})
    # Debian wants a changelog in every package.
    set(changelog ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz)
    install(FILES ${changelog} DESTINATION ${documents} COMPONENT ${component})
endfunction()

# GGUF's code books are compiled in, and the comment above them is their licence.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE own_licence)
file(READ ${PROJECT_SOURCE_DIR}/core/numerics/gguf_codebooks.cpp codebooks LIMIT 2000)
string(REGEX MATCH "MIT License[^#]*" notice "${codebooks}")
string(REGEX REPLACE "\n// ?" "\n" notice "${notice}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/copyright "${own_licence}\nGGUF's code books are from the gguf package:\n\n${notice}")

add_custom_command(OUTPUT changelog.gz DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/changelog
    COMMAND gzip -9nc ${CMAKE_CURRENT_SOURCE_DIR}/changelog > changelog.gz VERBATIM)
add_custom_target(ckptview-changelog ALL DEPENDS changelog.gz)

# What a user installs: everything but the tests.
add_custom_target(programs)
add_dependencies(programs ckptview-changelog ckptview-cli)
ckptview_install_program(ckptview-cli cli)

if(TARGET ckptview)
    add_dependencies(programs ckptview)
    ckptview_install_program(ckptview window)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/resources/sample DESTINATION ${CMAKE_INSTALL_DATADIR}/ckptview COMPONENT window)
endif()
if(TARGET ckptview AND NOT WIN32 AND NOT APPLE)
    set(data ${CMAKE_INSTALL_DATADIR})
    install(FILES ckptview.desktop DESTINATION ${data}/applications COMPONENT window)
    install(FILES ckptview-mime.xml RENAME ckptview.xml DESTINATION ${data}/mime/packages COMPONENT window)
    install(FILES app.ckptview.ckptview.metainfo.xml DESTINATION ${data}/metainfo COMPONENT window)
    install(FILES ${PROJECT_SOURCE_DIR}/resources/icons/ckptview.svg
        DESTINATION ${data}/icons/hicolor/scalable/apps COMPONENT window)
    configure_file(register_desktop.cmake.in register_desktop.cmake @ONLY)
    install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/register_desktop.cmake COMPONENT window)
endif()

include(debian.cmake)
