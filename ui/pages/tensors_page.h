#pragma once

#include "core/report/tensor_table.h"
#include "ui/pages/page.h"

class QComboBox;
class QLineEdit;
class QPushButton;

namespace ckptview::ui {

class Inspector;
class TableView;

class TensorsPage final : public Page {
    Q_OBJECT

public:
    TensorsPage();

    /// Clears the filters, and shows the tensor in the tree and the inspector.
    void select(TensorId tensor);
    TensorId selectedTensor() const;

Q_SIGNALS:
    void tensorsInSight(const std::vector<ckptview::TensorId>& tensors);

private:
    void present(bool isNewSurvey) override;
    void applyNonFiniteFilter();
    void inspect();

    std::shared_ptr<const Outline> m_outline;
    std::optional<TensorTree> m_shownTree;
    TensorId m_wanted = kNoTensor;
    TensorId m_inspected = kNoTensor;
    std::size_t m_nonFiniteCount = 0;
    QLineEdit* m_filter;
    QComboBox* m_tree;
    QPushButton* m_nonFinite;
    TableView* m_view;
    Inspector* m_inspector;
};

} // namespace ckptview::ui
