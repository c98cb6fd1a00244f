find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
# Through pkg-config, because Debian's CMake file for libzip wants programs that are not installed.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CoreLibraries REQUIRED IMPORTED_TARGET
    libzip zlib libdeflate libzstd liblzma liblz4 libhwy re2 yaml-cpp)
find_package(BZip2 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

# Only its headers: io/curl_library.cpp loads the library when it is first needed.
find_path(CURL_INCLUDE_DIR curl/curl.h REQUIRED)

add_library(ckptview_core STATIC)
ckptview_add_folders(ckptview_core
    io model conventions numerics formats formats/pickle formats/torch formats/onnx
    formats/hdf5 formats/tensorflow formats/jax
    remote logs layouts weights analysis analysis/compare analysis/runs host convert onnx python report)
target_include_directories(ckptview_core PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(ckptview_core SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${CURL_INCLUDE_DIR})
target_compile_definitions(ckptview_core PUBLIC CKPTVIEW_VERSION="${PROJECT_VERSION}")
if(CKPTVIEW_FUZZ)
    target_compile_definitions(ckptview_core PUBLIC FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
target_link_libraries(ckptview_core
    PUBLIC fmt::fmt Threads::Threads
    PRIVATE PkgConfig::CoreLibraries BZip2::BZip2 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Highway includes these files once for each instruction set.
set_source_files_properties(numerics/kernels.cpp numerics/code_kernels.cpp numerics/product_kernels.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A fused multiply and add would round otherwise than the quantizers do, and only on some processors.
set_source_files_properties(numerics/code_kernels.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

# Compiles the data files in, so that the programs run from anywhere.
set(resource_dir ${PROJECT_SOURCE_DIR}/resources)
file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${resource_dir}
    ${resource_dir}/rules/*.json ${resource_dir}/onnx/*.json ${resource_dir}/python/*.py
    ${resource_dir}/mindtorch/*.txt ${resource_dir}/orders/*.json)
set(entries "")
foreach(name IN LISTS embedded)
    file(READ ${resource_dir}/${name} text)
    string(APPEND entries "    {\"${name}\", R\"resource(${text})resource\"sv},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${resource_dir}/${name})
endforeach()
configure_file(io/resources.cpp.in resources.cpp @ONLY)
target_sources(ckptview_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/resources.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/resources.cpp
    PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings SKIP_UNITY_BUILD_INCLUSION ON)
