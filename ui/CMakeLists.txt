add_library(ckptview_ui STATIC)
ckptview_add_folders(ckptview_ui . theme models widgets charts places pages documents dialogs)
set_target_properties(ckptview_ui PROPERTIES AUTOMOC ON)
# The core has members called "slots".
target_compile_definitions(ckptview_ui PUBLIC QT_NO_KEYWORDS)
# Layout code gains nothing from more, and builds in two thirds of the time.
if(NOT CKPTVIEW_SANITIZE)
    target_compile_options(ckptview_ui PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
target_link_libraries(ckptview_ui PUBLIC ckptview_core Qt6::Widgets Qt6::Network)
if(TARGET Qt6::Svg)
    target_link_libraries(ckptview_ui PUBLIC Qt6::Svg)
endif()
qt_add_resources(ckptview_ui icons PREFIX / BASE ${PROJECT_SOURCE_DIR}/resources
    FILES ${PROJECT_SOURCE_DIR}/resources/icons/ckptview.png)
