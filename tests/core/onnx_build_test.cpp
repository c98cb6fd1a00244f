#include "core/formats/registry.h"
#include "core/io/output_file.h"
#include "core/layouts/opening.h"
#include "core/numerics/difference.h"
#include "core/onnx/build_model.h"
#include "core/onnx/graph_file.h"
#include "core/onnx/operators.h"
#include "core/report/graph_tables.h"
#include "core/report/writers.h"
#include "tests/support/test_support.h"

#include <QDir>
#include <QTemporaryDir>

#include <cmath>

using namespace ckptview;
using namespace ckptview::test;

class TestOnnxBuild : public QObject {
    Q_OBJECT

    std::optional<QTemporaryDir> m_folder;
    OnnxBuildOptions m_options;

    /// A graph from x to y; the JSON is written with apostrophes.
    static QString graphWith(const QString& nodes, const QString& initializers = {})
    {
        return QString("{'version': 1, 'opset': 17, 'opsets': {'vendor': 1},"
                       " 'inputs': [{'name': 'x', 'dtype': 'float32', 'shape': [2]}],"
                       " 'outputs': [{'name': 'y', 'dtype': 'float32', 'shape': [2]}],"
                       " 'nodes': [%1], 'initializers': [%2]}")
            .arg(nodes.isEmpty() ? "{'op_type': 'Relu', 'inputs': ['x'], 'outputs': ['y']}" : nodes,
                initializers)
            .replace('\'', '"');
    }
    CheckpointPtr build(const QString& graph)
    {
        writeFile(m_options.graphPath, graph.toStdString());
        buildOnnxModel(m_options);
        return openCheckpoint(m_options.outputPath);
    }
    static QString graphTextOf(const Checkpoint& model)
    {
        std::string text;
        writeJson(graphFileOf(model), {}, [&](std::string_view piece) { text += piece; });
        return QString::fromStdString(text);
    }
    QStringList filesWritten() const { return QDir(m_folder->path()).entryList(QDir::Files | QDir::Hidden); }

private slots:
    void init()
    {
        m_folder.emplace();
        m_options = {m_folder->filePath("graph.json").toStdString(),
            m_folder->filePath("out.onnx").toStdString(), surveyOf(openCheckpoint(fixture("onnx/cnn.onnx")))};
    }

    void rebuildsAModelFromItsGraph_data()
    {
        QTest::addColumn<std::string>("file");
        for (const std::string name : {"cnn", "external", "dtypes", "branches", "constants"}) {
            QTest::newRow(name.c_str()) << "onnx/" + name + ".onnx";
        }
    }
    void rebuildsAModelFromItsGraph()
    {
        QFETCH(std::string, file);
        const auto original = openCheckpoint(fixture(file));
        m_options.weights = surveyOf(original);
        const auto rebuilt = build(graphTextOf(*original));
        QCOMPARE(graphTextOf(*rebuilt), graphTextOf(*original));
        for (const auto& tensor : original->tensors) {
            const auto& copy = rebuilt->array(rebuilt->find(tensor.path).value());
            QVERIFY2(tensor.path == "words" || haveEqualValues(*tensor.array, copy), tensor.path.c_str());
        }
    }

    void printsTheTypesThatJsonWouldLose()
    {
        const auto nodes = Datum(graphFileOf(*openCheckpoint(fixture("onnx/branches.onnx"))))["nodes"];
        const auto& attributes = nodes.get<Datum::List>()->back()["attributes"];
        QCOMPARE(attributes["gain"]["type"].text(), "float");
        QCOMPARE(attributes["blob"].text(), "{hex: 00ff}");
        QCOMPARE(attributes["none"].text(), "{type: floats, value: []}");
    }

    void ordersNodesAndTypesAttributesByTheSchema()
    {
        const auto model = build(
            graphWith("{'name': 'late', 'op_type': 'If', 'inputs': ['x'], 'outputs': ['y'], 'attributes': {"
                      " 'then_branch': {'outputs': [{'name': 't'}], 'nodes': [{'op_type': 'Neg', 'inputs': "
                      "['a'], 'outputs': ['t']}]},"
                      " 'else_branch': {'outputs': [{'name': 'x'}], 'nodes': []}}},"
                      "{'name': 'early', 'op_type': 'LeakyRelu', 'inputs': ['x'], 'outputs': ['a'], "
                      "'attributes': {'alpha': 1}}"));
        const auto first = model->values[model->graphId]["nodes"].at(0);
        QCOMPARE(first["name"].text(), "early");
        QCOMPARE(first["attributes"]["alpha"].kind(), Kind::Float);
        QCOMPARE(model->metadataValue("ir_version"), Datum(8));
    }

    void keepsEveryBitOfInlineValues()
    {
        const auto once = build(graphWith({},
            "{'name': 'f', 'dtype': 'float64', 'shape': [3], 'values': [-0.0, '-inf', 0.1]},"
            "{'name': 'u', 'dtype': 'uint64', 'shape': [], 'values': [18446744073709551615]},"
            "{'name': 'i', 'dtype': 'int64', 'shape': [1], 'values': [-9223372036854775807]}"));
        m_options.overwrite = true;
        const auto twice = build(graphTextOf(*once));
        const auto floats = TensorReader(twice->array(tensorIdAt(0))).readDoubles(0, 3);
        QCOMPARE(floats, (std::vector{0.0, -HUGE_VAL, 0.1}));
        QVERIFY(std::signbit(floats[0]));
        QCOMPARE(readScalar(twice->array(tensorIdAt(1))), Datum(UINT64_MAX));
        QCOMPARE(readScalar(twice->array(tensorIdAt(2))), Datum(-INT64_MAX));
    }

    void castsWeightsToTheGivenDType()
    {
        const auto model = build(graphWith({}, "{'name': 'w', 'from': 'conv.bias', 'dtype': 'bfloat16'}"));
        QCOMPARE(model->array(tensorIdAt(0)).dtype, DType::BFloat16);
        QCOMPARE(TensorReader(model->array(tensorIdAt(0))).readDoubles(0, 2), (std::vector{0.0, 0.25}));
    }

    void putsLargeTensorsInAFileOfTheirOwn()
    {
        const auto values = QString("1, ").repeated(299);
        const auto large = QString("{'name': '%1', 'dtype': 'int32', 'shape': [300], 'values': [%2 %3]},");
        m_options.externalFromBytes = 2400;
        const auto model = build(graphWith({},
            large.arg("a", values, "7") + large.arg("b", values, "8")
                + "{'name': 'w', 'from': 'conv.bias'}"));
        QCOMPARE(filesWritten(), (QStringList{"graph.json", "out.onnx", "out.onnx.data"}));
        QCOMPARE(model->files().at(1)->size(), 4096U + 1200U);
        QCOMPARE(TensorReader(model->array(tensorIdAt(0))).readDoubles(298, 2), (std::vector{1.0, 7.0}));
        QCOMPARE(TensorReader(model->array(tensorIdAt(1))).readDoubles(298, 2), (std::vector{1.0, 8.0}));
    }

    void refusesAndLeavesNothing_data()
    {
        QTest::addColumn<QString>("graph");
        QTest::addColumn<QString>("message");
        const auto nodes = [](const char* name, const char* text, const char* message) {
            QTest::newRow(name) << graphWith(text) << message;
        };
        const auto node = [](const char* name, const char* op, const char* attributes, const char* message) {
            QTest::newRow(name) << graphWith(QString(
                "{'name': 'n', 'op_type': '%1', 'inputs': ['x'], 'outputs': ['y'], 'attributes': {%2}}")
                    .arg(op, attributes))
                                << QString("node \"n\" (%1): %2").arg(op, message);
        };
        const auto tensor = [](const char* name, const char* keys, const char* message) {
            QTest::newRow(name) << graphWith({}, QString("{'name': 'w', %1}").arg(keys)) << message;
        };
        node("unknown operator", "RELU", "", "the operator \"RELU\" is unknown; did you mean Relu?");
        node("later operator", "Gelu", "", "the operator Gelu came with opset 20");
        node("deprecated operator", "Upsample", "", "the operator Upsample is deprecated");
        node("unknown attribute", "Elu", "'beta': 1", "the attribute \"beta\" is unknown");
        node("missing attribute", "Cast", "", "the required attribute \"to\" (int) is missing");
        node("fraction for an int", "Softmax", "'axis': 0.5", "attribute \"axis\": its value is 0.5");
        node("number for a list", "Transpose", "'perm': 0",
            "attribute \"perm\": its value is 0, expected a list");
        node("too few inputs", "Add", "", "it has 1 input, but the operator has A, B");
        nodes("undefined input", "{'op_type': 'Abs', 'inputs': ['q'], 'outputs': ['y']}",
            "node 1 (Abs): \"q\" is undefined");
        nodes("undefined output", "{'op_type': 'Abs', 'inputs': ['x'], 'outputs': ['z']}",
            "\"y\" is undefined");
        nodes("written twice", "{'op_type': 'Abs', 'inputs': ['x'], 'outputs': ['x']}",
            "\"x\" is already defined");
        nodes("undeclared domain", "{'op_type': 'A', 'domain': 'other', 'outputs': ['y']}",
            "not among the \"opsets\"");
        nodes("cycle",
            "{'op_type': 'Exp', 'inputs': ['a'], 'outputs': ['y']}, {'op_type': 'Abs', 'inputs': ['b'], "
            "'outputs': ['a']},"
            "{'op_type': 'Neg', 'inputs': ['a'], 'outputs': ['b']}",
            "cycle through node 2 (Abs), node 3 (Neg)");
        tensor("no such weight", "'from': 'fc.bias'", "has no tensor \"fc.bias\"");
        tensor("other shape", "'from': 'fc.weight', 'shape': [8, 10]", "but \"fc.weight\" has [10, 8]");
        tensor("float as int", "'from': 'fc.weight', 'dtype': 'int8'", "only floating types are cast");
        tensor("few values", "'dtype': 'int8', 'shape': [2], 'values': [1]", "it has 1 value");
        tensor("int out of range", "'dtype': 'int8', 'shape': [], 'values': [128]", "int8 can hold");
        tensor("negative unsigned", "'dtype': 'uint64', 'shape': [], 'values': [-1]", "uint64 can hold");
        tensor("float out of range", "'dtype': 'float16', 'shape': [], 'values': [1e5]", "float16 can hold");
        QTest::newRow("later version")
            << graphWith({}).replace("\"version\": 1", "\"version\": 2") << "\"version\" is 2";
        QTest::newRow("no graph") << "[]" << "not a graph file";
    }
    void refusesAndLeavesNothing()
    {
        QFETCH(QString, graph);
        QFETCH(QString, message);
        const auto error = errorOf([&] { build(graph); });
        QVERIFY2(error.contains("graph.json: ") && error.contains(message), qPrintable(error));
        QCOMPARE(filesWritten(), QStringList{"graph.json"});
    }

    void refusesWeightsWhoseChecksumIsWrong()
    {
        const auto whole = openCheckpoint(fixture("pytorch/layers.pt"));
        const auto& tensor = whole->tensors.front();
        auto bytes = contentsOf(whole->path);
        bytes.at(bytes.find(tensor.array->strided()->source->whole())) ^= 1;
        m_options.weights = surveyOf(openCheckpoint(memorySource(bytes), "flipped.pt"));
        const auto from = QString("{'name': 'w', 'from': '%1'}").arg(tensor.path.c_str());
        QVERIFY(errorOf([&] { build(graphWith({}, from)); }).startsWith("flipped.pt: "));
        QCOMPARE(filesWritten(), QStringList{"graph.json"});
    }

    void warnsOfAMisspeltKey()
    {
        writeFile(m_options.graphPath,
            graphWith("{'op_type': 'Elu', 'inputs': ['x'], 'outputs': ['y'], 'atributes': {}}")
                .toStdString());
        QVERIFY(QString::fromStdString(buildOnnxModel(m_options).warnings.at(0)).contains("\"atributes\""));
    }

    void replacesOnlyWhenAskedAndNeverAnInput()
    {
        const auto model = build(graphWith({}));
        QVERIFY(remedyOf([&] { buildOnnxModel(m_options); }) == Remedy::Overwrite);
        m_options.overwrite = true;
        m_options.weights = surveyOf(model);
        QVERIFY(errorOf([&] { buildOnnxModel(m_options); }).contains("is an input"));
        m_options.outputPath = m_options.graphPath;
        QVERIFY(errorOf([&] { buildOnnxModel(m_options); }).contains("is an input"));
    }

    void knowsAnOperatorByOpset()
    {
        QVERIFY(onnx::requireOperator("", "Clip", 10).attribute("max") != nullptr);
        QVERIFY(onnx::requireOperator("", "Clip", 11).attribute("max") == nullptr);
        QCOMPARE(onnx::requireOperator("", "Softmax", 12).attribute("axis")->defaultValue, Datum(1));
        QCOMPARE(onnx::requireOperator("ai.onnx", "Softmax", 13).attribute("axis")->defaultValue, Datum(-1));
    }

    void tabulatesTheGraph()
    {
        const auto rowOf = [](const Table& table, std::size_t row) {
            return QString::fromStdString(Datum(rowAsMap(table, row)).text());
        };
        const auto cnn = graphTables(m_options.weights->checkpoint);
        QVERIFY(rowOf(cnn.at(0), 0).startsWith("{operator: LeakyRelu, nodes: 2,"));
        QCOMPARE(rowOf(cnn.at(1), 1), "{direction: output, name: y, dtype: float32, shape: [batch, 10]}");
        QVERIFY(rowOf(cnn.at(2), 0).contains("attributes: auto_pad = VALID; kernel_shape = [3, 3]"));

        const auto branches = graphTables(openCheckpoint(fixture("onnx/branches.onnx")));
        QCOMPARE(branches.at(2).rows, 3U + 2U + 2U);
        QVERIFY(rowOf(branches.at(2), 2).endsWith("graph: choose/else_branch}"));
        QVERIFY(graphTables(openCheckpoint(fixture("pytorch/layers.pt"))).empty());
    }
};

CKPTVIEW_TEST(TestOnnxBuild)
#include "onnx_build_test.moc"
