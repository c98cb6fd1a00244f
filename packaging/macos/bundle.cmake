# Describes ckptview.app. Finder opens with it the extensions that ckptview-mime.xml claims.
file(READ ${PROJECT_SOURCE_DIR}/packaging/ckptview-mime.xml mime_types)
string(REGEX MATCHALL "pattern=\"\\*\\.[a-z0-9]+\"" extensions "${mime_types}")
list(REMOVE_DUPLICATES extensions)
list(TRANSFORM extensions REPLACE ".*\\.(.+)\"" "<string>\\1</string>")
list(JOIN extensions "" extensions)
configure_file(${CMAKE_CURRENT_LIST_DIR}/Info.plist.in Info.plist @ONLY)

set(icon ${PROJECT_SOURCE_DIR}/resources/icons/ckptview.png)
target_sources(ckptview PRIVATE ${icon})
set_target_properties(ckptview PROPERTIES
    MACOSX_BUNDLE_INFO_PLIST ${CMAKE_CURRENT_BINARY_DIR}/Info.plist RESOURCE ${icon})
